/* Where a rank's CPUs lie in its machine. */
#ifndef ICCL_TOPOLOGY_LOCALITY_H
#define ICCL_TOPOLOGY_LOCALITY_H

#include <sched.h>
#include <stdint.h>

#define ICCL_LOCALITY_DEPTH 3

/*
 * The socket, the NUMA node and the last-level cache that hold all its CPUs, outermost first. Those
 * that are one and the same may count once. Each is a number from 1, and zeros follow the last.
 */
struct iccl_locality {
    uint16_t domains[ICCL_LOCALITY_DEPTH];
};

/*
 * Fills in one for each set of CPUs, unless hwloc cannot say. This reads the machine's caches,
 * which is slow, so one rank does it for its node.
 */
void iccl_localities_find(const cpu_set_t *const *cpus, int count,
                          struct iccl_locality *localities);

#endif
