#include "tools/report/steps.h"

#include <stdlib.h>

#include "tools/common/heap.h"
#include "tools/common/statistics.h"
#include "tools/report/figures.h"

struct first_calls {
    const struct run *run;
    struct steady_state *ranks;
    double *begins; /* by rank */
};

/* MPI_Init and its like are ranges that communicate too, but they move no data and meet nobody. */
static void note_call(const struct span *span, const struct meeting *meetings, size_t count,
                      void *context)
{
    const struct first_calls *first = context;
    if (span->rank >= first->run->size || !(count || (span->communicates && span->bytes)) ||
        span->begin >= first->begins[span->rank])
        return;
    first->begins[span->rank] = span->begin;
    first->ranks[span->rank].from =
        span->begin + meetings_delay(first->run, span, meetings, count).time;
}

static void find_first_calls(const struct run *run, struct steady_state *ranks)
{
    struct first_calls first = {run, ranks, zeroed(run->size, sizeof *first.begins)};
    for (int rank = 0; rank < run->size; rank++) {
        ranks[rank].from = -INFINITY;
        ranks[rank].to = first.begins[rank] = INFINITY;
    }
    for (size_t i = 0; i < run->trace_count; i++)
        meetings_walk(run, &run->traces[i], note_call, &first);
    free(first.begins);
}

static void gather_marks(const struct run *run, struct steady_state *ranks)
{
    for (const struct trace *trace = run->traces; trace < run->traces + run->trace_count; trace++) {
        for (size_t i = 0; i < trace->mark_count; i++) {
            int rank = trace_rank(trace, trace->marks[i].lane);
            if (rank < run->size)
                *APPEND(ranks[rank].marks, ranks[rank].mark_count) =
                    trace_time(trace, trace->marks[i].ticks);
        }
    }
    for (int rank = 0; rank < run->size; rank++)
        sort_rising(ranks[rank].marks, ranks[rank].mark_count);
}

struct steady_state *steps_find(const struct run *run)
{
    struct steady_state *ranks = zeroed(run->size, sizeof *ranks), *end = ranks + run->size;
    gather_marks(run, ranks);
    const struct steady_state *model = ranks;
    while (model < end && model->mark_count < 2)
        model++;
    if (model == end) {
        find_first_calls(run, ranks);
        return ranks;
    }
    /* A program may mark its steps on only one rank. */
    for (struct steady_state *rank = ranks; rank < end; rank++) {
        const struct steady_state *marker = rank->mark_count < 2 ? model : rank;
        rank->from = marker->marks[0];
        rank->to = marker->marks[marker->mark_count - 1];
    }
    return ranks;
}

void steps_free(struct steady_state *ranks, int count)
{
    for (int rank = 0; rank < count; rank++)
        free(ranks[rank].marks);
    free(ranks);
}

size_t steps_before(const struct steady_state *steady, double time)
{
    size_t low = 0, high = steady->mark_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (steady->marks[middle] <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

json_t *steps_describe(const struct steady_state *ranks, int count)
{
    double *times = NULL, sum = 0;
    size_t timed = 0, most = 0;
    for (const struct steady_state *rank = ranks; rank < ranks + count; rank++) {
        most = iccl_max(most, rank->mark_count);
        for (size_t i = 1; i < rank->mark_count; i++)
            sum += *APPEND(times, timed) = SECONDS(rank->marks[i] - rank->marks[i - 1]);
    }
    if (!timed)
        return json_null();
    double median = sort_for_median(times, timed);
    json_t *steps =
        json_pack("{sI sf sf sf sf}", "count", (json_int_t)most - 1, "median_s", median, "mean_s",
                  sum / (double)timed, "shortest_s", times[0], "longest_s", times[timed - 1]);
    free(times);
    return steps;
}
