/*
 * Whether an AllGather or AllToAll on one node lends its buffers or copies through the rings.
 *
 * Both ranks of a pair are busy either way, so the winner depends on where the data is: rings for
 * what was just written, lending for what the reader has cached or nobody has. Calls of each size
 * therefore try both now and then. All ranks count the same calls, so they try at the same time.
 */
#ifndef ICCL_NATIVE_LENDING_H
#define ICCL_NATIVE_LENDING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts as zeros. */
struct iccl_lending {
    bool lends; /* in the running call */
    struct iccl_lending_class {
        unsigned calls;
        double costs[2]; /* a byte, through rings and lent */
    } classes[64];
    double *timed; /* the cost that the running call measures, or NULL */
    uint64_t since;
    size_t bytes;
};

void iccl_lending_begin(struct iccl_lending *lending, size_t bytes);
/* Restarts the clock of a timed call: waiting for a rank that is late says nothing. */
void iccl_lending_restart(struct iccl_lending *lending);
void iccl_lending_end(struct iccl_lending *lending);

#endif
