/* What every rank needs of NUMA, without the cost of starting hwloc. */
#ifndef ICCL_TOPOLOGY_NUMA_H
#define ICCL_TOPOLOGY_NUMA_H

#include <sched.h>
#include <stddef.h>

/* The node in `folder` (/sys/devices/system/node) that holds all of `cpus`; -1 if none does. */
int iccl_numa_find(const char *folder, const cpu_set_t *cpus);

/*
 * Has untouched shared memory come from the NUMA node that this thread runs on, whichever process
 * touches it first. It does nothing under a policy of the user's, or where the kernel refuses.
 */
void iccl_numa_keep_local(void *memory, size_t bytes);

#endif
