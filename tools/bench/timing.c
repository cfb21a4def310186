#include "tools/bench/timing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/clock.h"
#include "common/util/types.h"
#include "tools/common/statistics.h"

/* Long enough that the skew after a barrier does not count. */
#define BATCH_MICROSECONDS 15000.0
/* Floats that are filled with it are neither zero, subnormal nor huge. */
#define ORDINARY_BYTE 0x3e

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
    struct iccl_timing timing = {sort_for_median(means, batches) / legs, NAN, NAN, NAN};
    if (!count)
        return timing;
    sort_rising(samples, count);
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
    double *means = zeroed(count * batches, sizeof *means);
    double *samples = zeroed(count * batches * kept, sizeof *samples);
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

/* A batch whose root moves on with each call. Nothing warms it up, as nothing does in a program. */
static double time_batch(const struct iccl_trial *trial, int calls, bool rewrite)
{
    if (!rewrite)
        return iccl_trial_time(trial, 0, calls, true);
    const struct iccl_side *side = trial->side;
    struct iccl_trial turn = *trial;
    /* All ranks write as much as a root does, or the others would be timed while they wait for it.
     */
    const size_t bytes =
        iccl_trial_input_count(trial, trial->call.root) * iccl_type_size(trial->call.type);
    uint64_t elapsed = 0;
    side->barrier();
    for (int i = 0; i < calls; i++) {
        turn.call.root = i % side->ranks;
        memset(turn.call.send, ORDINARY_BYTE + i % 2, bytes);
        const uint64_t start = iccl_now();
        iccl_trial_repeat(&turn, 1);
        elapsed += iccl_now() - start;
    }
    return iccl_bench_largest(side, (double)elapsed / ICCL_MICROSECOND / calls);
}

/* Calls in a batch. This also warms the side up. All ranks see the same times, and so agree. */
static int calibrate(const struct iccl_trial *trial, bool rewrite)
{
    /* Every rank is the root equally often. */
    size_t unit = iccl_collective_has_root(trial->call.id) ? (size_t)trial->side->ranks : 2;
    iccl_trial_repeat(trial, 1);
    for (int calls = (int)unit;; calls *= 4) {
        double time = time_batch(trial, calls, rewrite);
        if (time * calls >= BATCH_MICROSECONDS / 4)
            return (int)iccl_round_up((size_t)ceil(BATCH_MICROSECONDS / time), unit);
    }
}

struct iccl_duel iccl_timing_duel(const struct iccl_trial trials[2], size_t turns, bool rewrite)
{
    double *first = zeroed(3 * turns, sizeof *first);
    double *second = first + turns, *ratios = second + turns;
    iccl_trial_load(&trials[0]);
    const int first_calls = calibrate(&trials[0], rewrite);
    const int second_calls = calibrate(&trials[1], rewrite);
    for (size_t turn = 0; turn < turns; turn++) {
        first[turn] = time_batch(&trials[0], first_calls, rewrite);
        second[turn] = time_batch(&trials[1], second_calls, rewrite);
        ratios[turn] = second[turn] / first[turn];
    }
    const struct iccl_duel duel = {{sort_for_median(first, turns), sort_for_median(second, turns)},
                                   sort_for_median(ratios, turns)};
    free(first);
    return duel;
}
