/*
 * Measures the native backend's thresholds. Each in turn moves by a factor of four, for as long as
 * the calls that it concerns get clearly faster. One that this layout never consults stays put.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "common/settings/tuning.h"
#include "tools/bench/modes.h"
#include "tools/bench/ours.h"
#include "tools/bench/results.h"
#include "tools/bench/timing.h"
#include "tools/bench/trial.h"

#define STEP 4
#define NOISE 1.1      /* a smaller ratio of two times counts as none */
#define LEAST_GAIN 1.2 /* the product of the probes' ratios that moves a threshold */
#define LONG_CALL (16 * ICCL_MIB)
#define PROBES 2

enum scale { FIXED, PLAIN, PER_PEER, TIMES_RANKS };

/* A call that a threshold concerns. Unless fixed, its size is `factor` times the larger value. */
struct probe {
    enum iccl_collective_id id;
    enum scale scale;
    double factor;
};

/* In the order of iccl_thresholds. */
static const struct probe probes[ICCL_THRESHOLDS][PROBES] = {
    {{ICCL_BENCH_ALL_REDUCE, PER_PEER, 0.5}, {ICCL_BENCH_ALL_REDUCE, PER_PEER, 1}},
    {{ICCL_BENCH_ALL_REDUCE, PLAIN, 0.5}, {ICCL_BENCH_ALL_REDUCE, PLAIN, 1}},
    {{ICCL_BENCH_ALL_REDUCE, PLAIN, 0.75}, {ICCL_BENCH_ALL_REDUCE, TIMES_RANKS, 0.25}},
    {{ICCL_BENCH_ALL_REDUCE, FIXED, 1}, {ICCL_BENCH_BROADCAST, FIXED, 1}},
    {{ICCL_BENCH_ALL_REDUCE, FIXED, 1}, {ICCL_BENCH_REDUCE_SCATTER, FIXED, 1}},
    {{ICCL_BENCH_BROADCAST, PLAIN, 0.5}, {ICCL_BENCH_BROADCAST, PLAIN, 1}},
    {{ICCL_BENCH_ALL_TO_ALL, TIMES_RANKS, 0.125}, {ICCL_BENCH_BROADCAST, PLAIN, 16}},
};

struct tuner {
    struct iccl_side side;
    struct iccl_buffers buffers;
    const char *draft; /* the file that the library reads for each new communicator */
    int batches;
    struct iccl_tuning best;
};

static void print_tuning(FILE *out, const void *data)
{
    struct iccl_tuning tuning = *(const struct iccl_tuning *)data;
    fprintf(out, "# Thresholds in bytes, from iccl-bench --tune, for --iccl-tuning.\nformat: %d\n",
            ICCL_TUNING_FORMAT);
    for (const struct iccl_threshold *t = iccl_thresholds; t < iccl_thresholds + ICCL_THRESHOLDS;
         t++)
        fprintf(out, "\n# %s\n%s: %zu\n", t->help, t->name, *iccl_threshold_in(t, &tuning));
}

static infinicclComm_t open_with(const struct tuner *tuner, const struct iccl_tuning *tuning)
{
    FILE *out = fopen(tuner->draft, "we");
    if (out)
        print_tuning(out, tuning);
    if (!out || fclose(out) != 0)
        err(EXIT_FAILURE, "cannot write %s", tuner->draft);
    infinicclComm_t comm;
    ICCL_MUST(infinicclCommSplit(iccl_ours_comm(), 0, tuner->side.rank, &comm));
    return comm;
}

static struct iccl_bench_call make_call(const struct probe *probe, size_t value, int ranks)
{
    double bytes = probe->scale == FIXED         ? (double)LONG_CALL
                   : probe->scale == PER_PEER    ? (double)value / (ranks - 1)
                   : probe->scale == TIMES_RANKS ? (double)value * ranks
                                                 : (double)value;
    size_t whole = iccl_min((size_t)(bytes * probe->factor), LONG_CALL);
    size_t count = whole / sizeof(float) / iccl_collective_blocks(probe->id, ranks);
    return (struct iccl_bench_call){
        .id = probe->id, .type = infinicclFloat32, .op = infinicclSum, .count = iccl_max(count, 1)};
}

/* How much faster the probes are on the second communicator. All ranks get the same answer. */
static double compare(const struct tuner *tuner, const struct probe *list, size_t value,
                      const infinicclComm_t comms[2])
{
    double gain = 1;
    for (const struct probe *probe = list; probe < list + PROBES; probe++) {
        struct iccl_bench_call call = make_call(probe, value, tuner->side.ranks);
        struct iccl_trial trials[2];
        for (int i = 0; i < 2; i++) {
            call.comm = comms[i];
            trials[i] = iccl_trial_make(&tuner->side, call, &tuner->buffers);
        }
        const double ratio = 1 / iccl_timing_duel(trials, tuner->batches, false).ratio;
        if (iccl_trial_check(&trials[1]))
            exit(iccl_ours_finish(&tuner->side, EXIT_FAILURE));
        gain *= ratio > NOISE || ratio < 1 / NOISE ? ratio : 1;
    }
    return gain;
}

/* Moves one threshold a step if that gains twice in a row. */
static bool try_step(struct tuner *tuner, size_t index, bool up)
{
    const struct iccl_threshold *threshold = &iccl_thresholds[index];
    struct iccl_tuning other = tuner->best;
    size_t *value = iccl_threshold_in(threshold, &other), before = *value;
    *value = up ? before * STEP : before / STEP;
    if (*value < iccl_max(threshold->least, 64) || *value > threshold->most)
        return false;
    bool gains = true;
    for (int look = 0; gains && look < 2; look++) {
        infinicclComm_t comms[2];
        comms[0] = open_with(tuner, &tuner->best);
        comms[1] = open_with(tuner, &other);
        gains = compare(tuner, probes[index], iccl_max(before, *value), comms) > LEAST_GAIN;
        for (int i = 0; i < 2; i++)
            ICCL_MUST(infinicclCommDestroy(comms[i]));
    }
    if (gains)
        tuner->best = other;
    return gains;
}

static void settle(struct tuner *tuner, size_t index)
{
    const struct iccl_threshold *threshold = &iccl_thresholds[index];
    size_t *value = iccl_threshold_in(threshold, &tuner->best), first = *value;
    for (int up = 0; up < 2 && *value == first; up++)
        while (try_step(tuner, index, up))
            continue;
    if (tuner->side.rank == 0)
        printf("%-18s %10zu %10zu\n", threshold->name, first, *value);
}

int iccl_tune_run(const struct iccl_bench_options *options)
{
    struct tuner tuner = {.batches = options->batches, .best = iccl_default_tuning};
    int draft = memfd_create("iccl.tuning", MFD_CLOEXEC);
    tuner.draft = lasting_text("/proc/self/fd/%d", draft);
    if (draft < 0 || setenv("ICCL_TUNING", tuner.draft, 1) || setenv("ICCL_BACKEND", "native", 1) ||
        setenv("ICCL_COMPRESS", "none", 1))
        err(EXIT_FAILURE, "cannot prepare a file for the library to read");
    const struct iccl_side *side = &tuner.side;
    iccl_ours_open(&tuner.side, NULL);
    iccl_ours_agree(side,
                    side->ranks < 2
                        ? iccl_fail(infinicclInvalidUsage,
                                    "--tune needs several ranks, laid out like your jobs, as in: "
                                    "srun --iccl -N 4 --ntasks-per-node 8 iccl-bench --tune")
                    : side->rank ? infinicclSuccess
                                 : iccl_results_check_folders(options),
                    EXIT_USAGE);

    tuner.buffers = iccl_buffers_make(iccl_max(LONG_CALL, side->ranks * sizeof(float)), false);
    if (side->rank == 0)
        printf("%-18s %10s %10s\n", "# threshold", "default", "measured");
    for (size_t i = 0; i < ICCL_THRESHOLDS; i++)
        settle(&tuner, i);
    iccl_buffers_free(&tuner.buffers);

    const char *path = options->outputs.items[0];
    iccl_ours_agree(
        side, side->rank ? infinicclSuccess : iccl_results_save(path, print_tuning, &tuner.best),
        EXIT_FAILURE);
    if (side->rank == 0)
        printf("# Written to %s. Give that to --iccl-tuning.\n", path);
    return iccl_ours_finish(side, EXIT_SUCCESS);
}
