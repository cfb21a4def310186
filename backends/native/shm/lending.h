/*
 * Whether an AllGather or AllToAll on one node lends its buffers or copies through the rings.
 *
 * Both ranks of a pair are busy either way, so the winner depends on where the data is: rings for
 * what was just written, lending for what the reader has cached or nobody has. Calls of each size
 * therefore try both now and then. All ranks count the same calls, so they try at the same time.
 * One rank decides for all, since a pair that goes both ways at once is slower than either.
 */
#ifndef ICCL_NATIVE_LENDING_H
#define ICCL_NATIVE_LENDING_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ICCL_LENDING_CLASSES 64 /* by the highest bit of the size */

/* In the node's shared memory. */
struct iccl_lending_choice {
    _Alignas(128) atomic_bool lends[ICCL_LENDING_CLASSES];
};

/* Starts as zeros, but for the first two. */
struct iccl_lending {
    struct iccl_lending_choice *choice;
    bool decides;
    bool lends; /* in the running call */
    struct iccl_lending_class {
        unsigned calls;
        double costs[2]; /* a byte, through rings and lent */
    } classes[ICCL_LENDING_CLASSES];
    double *timed; /* the cost that the running call measures, or NULL */
    uint64_t since;
    size_t bytes;
};

void iccl_lending_begin(struct iccl_lending *lending, size_t bytes);
/* Restarts the clock of a timed call: waiting for a rank that is late says nothing. */
void iccl_lending_restart(struct iccl_lending *lending);
void iccl_lending_end(struct iccl_lending *lending);

#endif
