#include "tools/bench/timing.h"

#include <math.h>
#include <stdlib.h>

#include "common/util/clock.h"

/* Long enough that the skew after a barrier does not count. */
#define BATCH_MICROSECONDS 15000.0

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

/* Calls in a batch. This also warms the side up. All ranks see the same times, and so agree. */
static int calibrate(const struct iccl_trial *trial)
{
    /* Every rank is the root equally often. */
    size_t unit = iccl_collective_has_root(trial->call.id) ? (size_t)trial->side->ranks : 2;
    for (int calls = (int)unit;; calls *= 4) {
        double time = iccl_trial_time(trial, 1, calls, true);
        if (time * calls >= BATCH_MICROSECONDS / 4)
            return (int)iccl_round_up((size_t)ceil(BATCH_MICROSECONDS / time), unit);
    }
}

void iccl_timing_duel(const struct iccl_trial trials[2], int batches, double medians[2])
{
    int calls[2];
    double *times[2];
    iccl_trial_load(&trials[0]);
    for (int side = 0; side < 2; side++) {
        calls[side] = calibrate(&trials[side]);
        times[side] = iccl_bench_calloc(batches, sizeof(double));
    }
    for (int batch = 0; batch < batches; batch++) {
        for (int turn = 0; turn < 2; turn++) {
            /* The sides take turns to go first, and each wins the caches back before its batch. */
            int side = (batch + turn) % 2;
            times[side][batch] = iccl_trial_time(&trials[side], calls[side] / 8, calls[side], true);
        }
    }
    for (int side = 0; side < 2; side++) {
        medians[side] = iccl_bench_median(times[side], batches);
        free(times[side]);
    }
}
