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

/* Collective. Median microseconds of two trials on the same buffers, in batches of a fixed time. */
void iccl_timing_duel(const struct iccl_trial trials[2], int batches, double medians[2]);

#endif
