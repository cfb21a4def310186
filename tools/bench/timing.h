/* Timing variants of one call, which take turns so that noise hits all alike. */
#ifndef ICCL_BENCH_TIMING_H
#define ICCL_BENCH_TIMING_H

#include "tools/bench/options.h"

/* Microseconds a call, each the largest of any rank. The last three are NaN without --stats. */
struct iccl_timing {
    double mean, least, most, p99;
};

/* Collective. The input is loaded. A ping-pong's time is one way. */
void iccl_timing_take(const struct iccl_bench_options *options, const struct iccl_trial *trials,
                      int count, struct iccl_timing *timings);

/* Medians over the turns. */
struct iccl_duel {
    double times[2]; /* microseconds a call */
    double ratio;    /* the second's time over the first's in the same turn */
};

/*
 * Collective. Two trials on the same buffers take turns, with a batch of a fixed time each. With
 * `rewrite` the input, which must be in host memory, is written anew before each call.
 */
struct iccl_duel iccl_timing_duel(const struct iccl_trial trials[2], size_t turns, bool rewrite);

#endif
