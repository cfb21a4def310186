/* The ranks of one node, as far as placement cares. Nothing here touches the machine. */
#ifndef ICCL_TOPOLOGY_GPU_ASSIGNMENT_H
#define ICCL_TOPOLOGY_GPU_ASSIGNMENT_H

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/util/error.h"

/*
 * A PCI address as one number: 32 bits of domain, then 8 of bus, 5 of device and 3 of function. The
 * bits above those tell a GPU's instances apart.
 */
typedef uint64_t iccl_pci;
#define ICCL_PCI_BITS 48

static inline iccl_pci iccl_pci_address(iccl_pci device)
{
    return device & ((UINT64_C(1) << ICCL_PCI_BITS) - 1);
}

/* Reads "0000:3b:00.0". */
bool iccl_pci_parse(const char *text, iccl_pci *address);

/* Writes "0-3,8", and ends with "..." what does not fit. */
void iccl_cpus_format(const cpu_set_t *cpus, char *text, size_t capacity);

/* One rank's. */
struct iccl_gpu_assignment {
    const cpu_set_t *cpus;
    const iccl_pci *visible; /* in the order of the rank's runtime; none for a CPU rank */
    int visible_count;
    int index; /* into `visible`; -1 for a CPU rank, and for one that has yet to get a device */
};

/*
 * Gives a device to each rank that sees one and has none. Two ranks share only if no assignment
 * avoids it. Ranks that see the same devices take them in turn.
 */
infinicclResult_t iccl_gpus_assign(struct iccl_gpu_assignment *assignments, int count);

#endif
