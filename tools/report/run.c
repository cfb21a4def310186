#include "tools/report/run.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/common/heap.h"

static int compare_launches(const struct trace *a, const struct trace *b)
{
    size_t left = strrchr(a->path, '/') - a->path, right = strrchr(b->path, '/') - b->path;
    int order = memcmp(a->path, b->path, iccl_min(left, right));
    if (!order && left != right)
        return left < right ? -1 : 1;
    return order ? order : strverscmp(a->header.job, b->header.job);
}

static int by_launch_and_time(const void *a, const void *b)
{
    const struct trace *left = a, *right = b;
    int order = compare_launches(left, right);
    return order ? order
                 : (left->header.wall > right->header.wall) -
                       (left->header.wall < right->header.wall);
}

static int by_rank(const void *a, const void *b)
{
    int order = trace_rank(a, 0) - trace_rank(b, 0);
    return order ? order : by_launch_and_time(a, b);
}

void runs_sort(struct trace *traces, size_t count)
{
    if (count)
        qsort(traces, count, sizeof *traces, by_launch_and_time);
}

/* In one folder and job, the next run begins when all has ended and a rank starts again. */
size_t run_extent(const struct trace *traces, size_t count)
{
    struct map ranks = {.value_size = 1};
    uint64_t end = 0;
    size_t i = 0;
    for (; i < count && compare_launches(traces, &traces[i]) == 0; i++) {
        const struct iccl_trace_header *header = &traces[i].header;
        uint64_t key = mix(0, (uint64_t)trace_rank(&traces[i], 0));
        if (header->wall > end && map_find(&ranks, key))
            break;
        map_add(&ranks, key);
        end = iccl_max(end, header->wall + (uint64_t)traces[i].length);
    }
    map_free(&ranks);
    return i;
}

static void find_nodes(struct run *run)
{
    struct map numbers = {.value_size = sizeof(size_t)};
    for (struct trace *trace = run->traces; trace < run->traces + run->trace_count; trace++) {
        size_t *number = map_add(&numbers, mix_text(0, trace->header.node));
        if (!*number) {
            APPEND(run->nodes, run->node_count)->name = trace->header.node;
            *number = run->node_count;
        }
        trace->node = *number - 1;
        trace->start = (double)(int64_t)(trace->header.wall - run->wall);
    }
    map_free(&numbers);
}

struct trace_survey {
    struct run *run;
    uint64_t mpi_counts[MPI_MEETINGS];
};

static void survey_span(const struct span *span, void *context)
{
    struct trace_survey *survey = context;
    int index = meetings_mpi_index(span);
    if (index >= 0)
        survey->mpi_counts[index]++;
    if (span->kind != SPAN_SAMPLE)
        histogram_add(&survey->run->durations, span->end - span->begin);
}

/* MPI's calls are matched only if each rank made as many, or a kill may be why not. */
static void survey(struct run *run)
{
    uint64_t least[MPI_MEETINGS], most[MPI_MEETINGS] = {0};
    memset(least, 0xff, sizeof least);
    bool all_exited = true;
    for (struct trace *trace = run->traces; trace < run->traces + run->trace_count; trace++) {
        struct trace_survey survey = {.run = run};
        trace_walk(trace, survey_span, &survey);
        all_exited &= trace->exited;
        for (int i = 0; i < MPI_MEETINGS; i++) {
            least[i] = iccl_min(least[i], survey.mpi_counts[i]);
            most[i] = iccl_max(most[i], survey.mpi_counts[i]);
        }
    }
    for (int i = 0; i < MPI_MEETINGS; i++)
        run->mpi_matches[i] = least[i] && (most[i] == least[i] || !all_exited);
}

static void place_ranks(struct run *run)
{
    for (struct trace *trace = run->traces; trace < run->traces + run->trace_count; trace++)
        for (int lane = 0; lane < ICCL_TRACE_LANES; lane++)
            run->size =
                (int)iccl_max(iccl_max(run->size, trace->header.size), trace_rank(trace, lane) + 1);
    run->rank_nodes = zeroed(run->size, sizeof *run->rank_nodes);
    memset(run->rank_nodes, 0xff, run->size * sizeof *run->rank_nodes);
    for (struct trace *trace = run->traces; trace < run->traces + run->trace_count; trace++)
        for (int lane = 0; lane < ICCL_TRACE_LANES; lane++)
            run->rank_nodes[trace_rank(trace, lane)] = trace->node;
}

/* Moves time 0 to the earliest start, now that the clocks agree. */
static void find_length(struct run *run)
{
    double first = INFINITY, last = -INFINITY;
    for (struct trace *trace = run->traces; trace < run->traces + run->trace_count; trace++) {
        trace->correction = &run->nodes[trace->node].correction;
        double end = trace->start + trace->length;
        first = fmin(first, trace->start + polyline_at(trace->correction, trace->start, false));
        last = fmax(last, end + polyline_at(trace->correction, end, false));
    }
    for (size_t i = 0; i < run->trace_count; i++)
        run->traces[i].start -= first;
    for (struct node *node = run->nodes; node < run->nodes + run->node_count; node++)
        for (size_t i = 0; i < node->correction.count; i++)
            node->correction.points[i].x -= first;
    run->wall += (uint64_t)(int64_t)fmax(first, -1e18);
    run->length = fmax(last - first, 1);
}

void run_open(struct run *run, struct trace *traces, size_t count)
{
    qsort(traces, count, sizeof *traces, by_rank);
    *run = (struct run){.traces = traces, .trace_count = count, .wall = traces->header.wall};
    find_nodes(run);
    survey(run);
    place_ranks(run);
    clocks_align(run);
    find_length(run);
    meetings_find_arrivals(run);
    communicators_find(run);
}

void run_close(struct run *run)
{
    for (size_t i = 0; i < run->node_count; i++)
        free(run->nodes[i].correction.points);
    free(run->nodes);
    free(run->rank_nodes);
    map_free(&run->arrivals);
    map_free(&run->communicators);
    map_free(&run->member_nodes);
}
