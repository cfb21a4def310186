#include "tools/bench/timing.h"

#include <math.h>
#include <stdlib.h>

#include "lib/util/clock.h"

/* As iccl_trial_time, but it waits for each call and notes how long that took on this rank. */
static double time_each(const struct iccl_trial *trial, int warmups, int calls, double *samples)
{
    iccl_trial_repeat(trial, warmups);
    trial->side->barrier();
    uint64_t start = iccl_now(), before = start;
    for (int i = 0; i < calls; i++) {
        iccl_trial_repeat(trial, 1);
        uint64_t after = iccl_now();
        samples[i] = (double)(after - before) / ICCL_MICROSECOND;
        before = after;
    }
    return iccl_bench_largest(trial->side, (double)(before - start) / ICCL_MICROSECOND / calls);
}

static struct iccl_timing summarise(const struct iccl_trial *trial, double *means, size_t batches,
                                    double *samples, size_t count)
{
    double legs = trial->call.id == ICCL_BENCH_PING_PONG ? 2 : 1;
    struct iccl_timing timing = {iccl_bench_median(means, batches) / legs, NAN, NAN, NAN};
    if (!count)
        return timing;
    iccl_bench_median(samples, count);
    timing.least = iccl_bench_largest(trial->side, samples[0]) / legs;
    timing.most = iccl_bench_largest(trial->side, samples[count - 1]) / legs;
    timing.p99 =
        iccl_bench_largest(trial->side, samples[iccl_divide_up(count * 99, 100) - 1]) / legs;
    return timing;
}

void iccl_timing_take(const struct iccl_bench_options *options, const struct iccl_trial *trials,
                      int count, struct iccl_timing *timings)
{
    size_t batches = options->batches, kept = options->stats ? options->iterations : 0;
    double *means = iccl_bench_calloc(count * batches, sizeof *means);
    double *samples = iccl_bench_calloc(count * batches * kept, sizeof *samples);
    for (size_t batch = 0; batch < batches; batch++) {
        for (int turn = 0; turn < count; turn++) {
            /* Each goes first in its turn, and wins the caches back with one call. */
            size_t which = (batch + turn) % count, slot = which * batches + batch;
            int warmups = batch ? options->warmups > 0 : options->warmups;
            means[slot] =
                kept
                    ? time_each(&trials[which], warmups, options->iterations, samples + slot * kept)
                    : iccl_trial_time(&trials[which], warmups, options->iterations, false);
        }
    }
    for (int i = 0; i < count; i++)
        timings[i] = summarise(&trials[i], means + i * batches, batches,
                               samples + i * batches * kept, batches * kept);
    free(means);
    free(samples);
}
