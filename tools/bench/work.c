#include "tools/bench/work.h"

#include <err.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/clock.h"

/* A fixed amount of arithmetic, so that a thread which loses its CPU takes longer. */
static void compute(uint64_t steps)
{
    volatile double value = 1;
    for (uint64_t i = 0; i < steps; i++)
        value = value * 0.999 + 0.001;
}

static pthread_t start(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    int error = pthread_create(&thread, NULL, body, argument);
    if (error)
        errx(EXIT_FAILURE, "cannot start a thread: %s", strerror(error));
    return thread;
}

static void *stay_busy(void *unused)
{
    compute(UINT64_MAX);
    return unused;
}

void iccl_work_load(int threads)
{
    for (int i = 0; i < threads; i++)
        pthread_detach(start(stay_busy, NULL));
}

struct helper {
    pthread_barrier_t ready;
    uint64_t steps;
};

static void *help(void *argument)
{
    struct helper *helper = argument;
    pthread_barrier_wait(&helper->ready);
    compute(helper->steps);
    return NULL;
}

/* Microseconds on the slowest rank until both the calls and the steps are done. */
static double time_both(const struct iccl_trial *trial, int calls, uint64_t steps)
{
    struct helper helper = {.steps = steps};
    pthread_barrier_init(&helper.ready, NULL, 2);
    pthread_t thread = start(help, &helper);
    trial->side->barrier();
    uint64_t begin = iccl_now();
    pthread_barrier_wait(&helper.ready);
    iccl_trial_repeat(trial, calls);
    pthread_join(thread, NULL);
    uint64_t elapsed = iccl_now() - begin;
    pthread_barrier_destroy(&helper.ready);
    return iccl_bench_largest(trial->side, (double)elapsed / ICCL_MICROSECOND);
}

json_t *iccl_work_overlap(const struct iccl_trial *trial, int calls)
{
    enum { ROUNDS = 3, PROBE_STEPS = 1 << 20 };
    /* Long enough that waking a thread does not count. */
    const double least_microseconds = 10000;
    double once = time_both(trial, calls, 0);
    for (; once < least_microseconds && calls < 1 << 24; once = time_both(trial, calls, 0))
        calls *= 4;
    uint64_t steps = (uint64_t)(PROBE_STEPS * once / time_both(trial, 0, PROBE_STEPS));

    double calling[ROUNDS], computing[ROUNDS], both[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        calling[round] = time_both(trial, calls, 0) / calls;
        computing[round] = time_both(trial, 0, steps) / calls;
        both[round] = time_both(trial, calls, steps) / calls;
    }
    double call = iccl_bench_median(calling, ROUNDS), work = iccl_bench_median(computing, ROUNDS);
    double together = iccl_bench_median(both, ROUNDS);
    double hidden = (call + work - together) / fmin(call, work);
    return json_pack("{sf sf sf sf}", "call_us", call, "compute_us", work, "both_us", together,
                     "overlap_pct", 100 * fmin(fmax(hidden, 0), 1));
}
