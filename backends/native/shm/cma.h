/*
 * Whether an AllGather or AllToAll on one node uses process_vm_readv (CMA), or copies through
 * shared memory.
 *
 * Both ranks of a pair are busy either way, so the winner depends on where the data is: copies for
 * what was just written, CMA for what the reader has cached or nobody has. Calls of each size
 * therefore try both now and then. All ranks count the same calls, so they try at the same time.
 * One rank decides for all, since a pair that goes both ways at once is slower than either.
 */
#ifndef ICCL_NATIVE_CMA_H
#define ICCL_NATIVE_CMA_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ICCL_CMA_CLASSES 64 /* by the highest bit of the size */

/* In the node's shared memory. */
struct iccl_cma_choice {
    _Alignas(128) atomic_bool uses_cma[ICCL_CMA_CLASSES];
};

/* Nanoseconds a byte. */
struct iccl_cma_cost {
    double latest, estimate;
};

/* Starts as zeros, but for the first two. */
struct iccl_cma {
    struct iccl_cma_choice *choice;
    bool decides;
    bool uses_cma; /* in the running call */
    struct iccl_cma_class {
        unsigned calls;
        struct iccl_cma_cost costs[2]; /* copied and by CMA */
    } classes[ICCL_CMA_CLASSES];
    struct iccl_cma_cost *timed; /* the cost that the running call measures, or NULL */
    uint64_t since;
    size_t bytes;
};

void iccl_cma_begin(struct iccl_cma *cma, size_t bytes);
/* Restarts the clock of a timed call: waiting for a rank that is late says nothing. */
void iccl_cma_restart(struct iccl_cma *cma);
void iccl_cma_end(struct iccl_cma *cma);

#endif
