/*
 * A pipelined reduction on a slow TCP link. The answer to a rendezvous would queue behind the data
 * that flows the other way and leave the link idle, so its shards go eagerly, at the price of a
 * copy. They then need no prompt answer, and the progress thread may take them in batches, as an
 * adapter coalesces interrupts. Each sender decides alone, from the pace of the call's own waves.
 */
#ifndef ICCL_NATIVE_SLOW_LINK_H
#define ICCL_NATIVE_SLOW_LINK_H

#include "backends/plan.h"

/* Starts as zeros. */
struct iccl_slow_link {
    uint64_t nap; /* for how long the running wave may leave the network alone, or 0 */
    /* Of the running wave; `bytes` go to other nodes. */
    uint64_t began;
    size_t bytes;
    uint64_t slow_time; /* what the wave before it took if it was slow, or 0 */
};

/* For each wave of a collective, once it is planned. Sets `nap`, and `eager` in its sends. */
void iccl_slow_link_begin_wave(struct iccl_slow_link *link, struct iccl_plan *plan, uint64_t now);

#endif
