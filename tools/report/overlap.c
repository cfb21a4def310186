/* How long each rank had requests in flight, and for how much of that no thread was in a call. */
#include <stdlib.h>

#include "tools/report/tally.h"

/* Where a span begins or ends. Spans come in no order of time, so a trace's edges are all kept. */
struct edge {
    double time;
    int rank;
    short flights, calls; /* what it adds to the number of each */
};

void overlap_add(struct overlap *overlap, const struct span *span)
{
    if (!span->trace->has_requests)
        return;
    bool flies = span->kind == SPAN_REQUEST;
    *APPEND(overlap->edges, overlap->count) = (struct edge){span->begin, span->rank, flies, !flies};
    *APPEND(overlap->edges, overlap->count) =
        (struct edge){span->end, span->rank, flies ? -1 : 0, flies ? 0 : -1};
}

static int by_rank_and_time(const void *a, const void *b)
{
    const struct edge *left = a, *right = b;
    if (left->rank != right->rank)
        return left->rank - right->rank;
    return (left->time > right->time) - (left->time < right->time);
}

void overlap_finish(struct overlap *overlap, struct flight_time *ranks)
{
    if (!overlap->count)
        return;
    const struct edge *edges = overlap->edges;
    qsort(overlap->edges, overlap->count, sizeof *edges, by_rank_and_time);
    long flights = 0, calls = 0;
    for (size_t i = 0; i + 1 < overlap->count; i++) {
        flights += edges[i].flights;
        calls += edges[i].calls;
        double time = flights > 0 ? edges[i + 1].time - edges[i].time : 0;
        ranks[edges[i].rank].all += time;
        ranks[edges[i].rank].hidden += calls > 0 ? 0 : time;
    }
    free(overlap->edges);
    *overlap = (struct overlap){0};
}
