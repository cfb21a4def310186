/*
 * A pipelined reduction on a slow TCP link. Its shards need no prompt answer, so the progress
 * thread may take them in batches, as an adapter coalesces interrupts, and leave the core to the
 * program. Each sender decides alone, from the pace of the call's own waves.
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

/* For each wave of a collective, once it is planned. Sets `nap`. */
void iccl_slow_link_begin_wave(struct iccl_slow_link *link, const struct iccl_plan *plan,
                               uint64_t now);

#endif
