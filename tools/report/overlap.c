/*
 * How long each rank had requests in flight and why, for how much of that no thread was in a call,
 * and where in a step its last requests lie.
 */
#include <stdlib.h>

#include "tools/common/heap.h"
#include "tools/report/figures.h"
#include "tools/report/tally.h"

/* Requests that are closer together than this share of their step follow each other directly. */
#define PAUSE_SHARE 0.02

/* What a rank may be in several of at once. The first are requests in flight, by their causes. */
enum { IN_CALL = CAUSES, WITHIN_STEP, STATES };

/* Where a state begins or ends. Spans come in no order of time, so a trace's edges are all kept. */
struct edge {
    double time;
    int rank;
    short state, change;
};

static void add_state(struct overlap *overlap, int rank, int state, double begin, double end)
{
    if (end <= begin)
        return;
    *APPEND(overlap->edges, overlap->count) = (struct edge){begin, rank, (short)state, 1};
    *APPEND(overlap->edges, overlap->count) = (struct edge){end, rank, (short)state, -1};
}

void overlap_add(struct overlap *overlap, const struct run *run, const struct span *span,
                 const struct diagnosis *diagnosis)
{
    if (!span->trace->has_requests)
        return;
    if (span->kind != SPAN_REQUEST) {
        add_state(overlap, span->rank, IN_CALL, span->begin, span->end);
        return;
    }
    add_state(overlap, span->rank, CAUSE_LATE, span->begin, diagnosis->arrival);
    add_state(overlap, span->rank, diagnosis->after, diagnosis->arrival, span->end);
    /* The step in which a request began cannot have waited for it if it ended in another. */
    const struct steady_state *steady = &run->steady[span->rank];
    size_t step = steps_before(steady, span->begin);
    if (step && step < steady->mark_count && span->end <= steady->marks[step])
        add_state(overlap, span->rank, WITHIN_STEP, span->begin, span->end);
}

static int by_rank_and_time(const void *a, const void *b)
{
    const struct edge *left = a, *right = b;
    if (left->rank != right->rank)
        return left->rank - right->rank;
    return (left->time > right->time) - (left->time < right->time);
}

/* While any request moves, the rank is not only waiting: the causes are in that order. */
static void add_flight(struct flight_time *sums, const long states[STATES], double time)
{
    int cause = 0;
    while (cause < CAUSES && states[cause] <= 0)
        cause++;
    if (cause == CAUSES)
        return;
    sums->all += time;
    sums->causes[cause] += time;
    if (states[IN_CALL] <= 0) {
        sums->hidden += time;
        sums->hidden_link += cause == CAUSE_LINK ? time : 0;
    }
}

/* The latest requests of a step that have followed each other directly. */
struct burst {
    size_t step; /* 0 before the first */
    double begin, end;
};

static void end_step(const struct burst *burst, const struct steady_state *steady,
                     struct flight_time *sums)
{
    if (!burst->step)
        return;
    sums->steps++;
    sums->last_burst += burst->end - burst->begin;
    sums->after_last += steady->marks[burst->step] - burst->end;
}

static void extend(struct burst *burst, const struct steady_state *steady, struct flight_time *sums,
                   double begin, double end)
{
    size_t step = steps_before(steady, begin);
    if (step != burst->step) {
        end_step(burst, steady, sums);
        *burst = (struct burst){step, begin, end};
    }
    if (begin - burst->end > PAUSE_SHARE * (steady->marks[step] - steady->marks[step - 1]))
        burst->begin = begin;
    burst->end = end;
}

/* Takes the edges of the first one's rank, and returns the next. */
static const struct edge *sweep(const struct edge *edge, const struct edge *end,
                                const struct steady_state *steady, struct rank_flights *sums)
{
    long states[STATES] = {0};
    struct burst burst = {0};
    for (; edge + 1 < end && edge[1].rank == edge->rank; edge++) {
        states[edge->state] += edge->change;
        if (edge[1].time <= edge->time)
            continue;
        add_flight(&sums->whole, states, edge[1].time - edge->time);
        add_flight(&sums->steady, states, steady_overlap(steady, edge->time, edge[1].time));
        if (states[WITHIN_STEP] > 0)
            extend(&burst, steady, &sums->steady, edge->time, edge[1].time);
    }
    end_step(&burst, steady, &sums->steady);
    return edge + 1;
}

void overlap_finish(struct overlap *overlap, const struct run *run, struct rank_flights *ranks)
{
    if (!overlap->count)
        return;
    qsort(overlap->edges, overlap->count, sizeof *overlap->edges, by_rank_and_time);
    for (const struct edge *edge = overlap->edges, *end = edge + overlap->count; edge < end;)
        edge = sweep(edge, end, &run->steady[edge->rank], &ranks[edge->rank]);
    free(overlap->edges);
    *overlap = (struct overlap){0};
}

void overlap_store(const struct flight_time *steady, json_t *object)
{
    for (int cause = 0; cause < CAUSES; cause++)
        set_seconds(object, cause_names[cause].in_flight, steady->causes[cause]);
    set_seconds(object, "hidden_link_s", steady->hidden_link);
    set_seconds(object, "last_requests_s", steady->last_burst);
    set_seconds(object, "after_last_request_s", steady->after_last);
    json_object_set_new(object, "steps_with_requests", whole(steady->steps));
}
