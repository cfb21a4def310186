/*
 * An error metric for iccl-bench: the mean of the signed error, which shows a codec's bias.
 *
 *   cc -shared -fPIC $(pkg-config --cflags infiniccl) metric_plugin.c -o bias.so
 *   srun --iccl -N 2 iccl-bench all_reduce --compress none,int8 --metric bias.so
 */
#include <infiniccl/metric.h>

struct state {
    double sum, count;
};

static void add(void *state, const double *reference, const double *result, size_t count)
{
    struct state *mine = state;
    for (size_t i = 0; i < count; i++)
        mine->sum += result[i] - reference[i];
    mine->count += (double)count;
}

static void merge(void *state, const void *other)
{
    struct state *mine = state;
    const struct state *theirs = other;
    mine->sum += theirs->sum;
    mine->count += theirs->count;
}

static double value(const void *state)
{
    const struct state *all = state;
    return all->sum / all->count;
}

const infinicclMetric_t infinicclMetric = {
    INFINICCL_METRIC_VERSION, "bias", sizeof(struct state), add, merge, value};
