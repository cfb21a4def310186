#include "tools/bench/work.h"

#include <err.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "tools/bench/ours.h"
#include "tools/common/statistics.h"

#define LEAST_BATCHES 3
/* Long enough that the skew after a barrier does not count. */
#define LEAST_BATCH_MICROSECONDS 10000.0
#define PROBE_STEPS (1 << 20)

/* A fixed amount of arithmetic, so that a thread which loses its CPU takes longer. */
static void compute(uint64_t steps)
{
    volatile double value = 1;
    for (uint64_t i = 0; i < steps; i++)
        value = value * 0.999 + 0.001;
}

static void *stay_busy(void *unused)
{
    compute(UINT64_MAX);
    return unused;
}

void iccl_work_load(int threads)
{
    for (int i = 0; i < threads; i++) {
        pthread_t thread;
        int error = pthread_create(&thread, NULL, stay_busy, NULL);
        if (error)
            errx(EXIT_FAILURE, "cannot start a thread: %s", strerror(error));
        pthread_detach(thread);
    }
}

static uint64_t steps_per_call;

static void post_and_wait(const struct iccl_bench_call *call)
{
    iccl_ours_wait(iccl_ours_post(call));
}

static void compute_alone(const struct iccl_bench_call *call)
{
    (void)call;
    compute(steps_per_call);
}

static void compute_in_between(const struct iccl_bench_call *call)
{
    infinicclRequest_t request = iccl_ours_post(call);
    compute(steps_per_call);
    iccl_ours_wait(request);
}

enum activity { CALLING, COMPUTING, BOTH, ACTIVITIES };

static struct iccl_trial trial_of(const struct iccl_trial *trial, enum activity activity)
{
    static void (*const runs[ACTIVITIES])(const struct iccl_bench_call *) = {
        post_and_wait, compute_alone, compute_in_between};
    static struct iccl_side sides[ACTIVITIES];
    sides[activity] = *trial->side;
    sides[activity].run = runs[activity];
    return (struct iccl_trial){&sides[activity], trial->call};
}

struct iccl_trial iccl_work_overlapped(const struct iccl_trial *trial)
{
    return trial_of(trial, BOTH);
}

static double time_of(const struct iccl_trial *trial, enum activity activity, int calls)
{
    struct iccl_trial variant = trial_of(trial, activity);
    return iccl_trial_time(&variant, 0, calls, false);
}

static double median_of(const struct iccl_trial *trial, enum activity activity, int calls)
{
    double times[LEAST_BATCHES];
    for (int i = 0; i < LEAST_BATCHES; i++)
        times[i] = time_of(trial, activity, calls);
    return sort_for_median(times, LEAST_BATCHES);
}

/* Makes the computing as long as the call, and returns the calls in a batch. All ranks agree. */
static int calibrate(const struct iccl_trial *trial, int calls)
{
    time_of(trial, CALLING, 1); /* the first request starts the progress thread */
    while (time_of(trial, CALLING, calls) * calls < LEAST_BATCH_MICROSECONDS && calls < 1 << 24)
        calls *= 4;
    double call = median_of(trial, CALLING, calls);
    steps_per_call = PROBE_STEPS;
    /* The second turn has the real length, which matters where ranks share a CPU. */
    for (int turn = 0; turn < 2; turn++) {
        double work = median_of(trial, COMPUTING, turn ? calls : 1);
        steps_per_call = (uint64_t)ceil((double)steps_per_call * call / work);
    }
    return calls;
}

json_t *iccl_work_overlap(const struct iccl_trial *trial, int calls, int least_batches)
{
    size_t batches = iccl_max(least_batches, LEAST_BATCHES);
    double *times = zeroed(ACTIVITIES * batches, sizeof *times);
    calls = calibrate(trial, calls);
    for (size_t batch = 0; batch < batches; batch++) {
        for (size_t turn = 0; turn < ACTIVITIES; turn++) {
            enum activity activity = (batch + turn) % ACTIVITIES;
            times[activity * batches + batch] = time_of(trial, activity, calls);
        }
    }
    double call = sort_for_median(times + CALLING * batches, batches);
    double work = sort_for_median(times + COMPUTING * batches, batches);
    double both = sort_for_median(times + BOTH * batches, batches);
    free(times);
    double hidden = (call + work - both) / fmin(call, work);
    return json_pack("{sf sf sf sf}", "call_us", call, "compute_us", work, "both_us", both,
                     "overlap_pct", 100 * fmin(fmax(hidden, 0), 1));
}
