/* The one fact that every rank publishes, read without the cost of starting hwloc. */
#ifndef ICCL_TOPOLOGY_NUMA_H
#define ICCL_TOPOLOGY_NUMA_H

#include <sched.h>

/* The node in `folder` (/sys/devices/system/node) that holds all of `cpus`; -1 if none does. */
int iccl_numa_find(const char *folder, const cpu_set_t *cpus);

#endif
