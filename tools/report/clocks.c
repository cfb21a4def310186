/*
 * Aligns each node's clock with the first node's, from the traces alone. No rank leaves a
 * collective before all have entered, which bounds the difference from both sides, and they leave
 * at about the same time, which estimates it. This is done afresh along the run, as clocks drift.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/common/heap.h"
#include "tools/common/statistics.h"
#include "tools/report/run.h"

#define WINDOWS 256
#define LEAST_WINDOW ((double)ICCL_SECOND)
#define ESTIMATES 63
#define TIES_MAX 200000
/* Ranks that have slept in a call leave it up to this far apart. */
#define ESTIMATE_ERROR (2.0 * ICCL_MILLISECOND)

/* On the first node: the latest entry and the earliest exit. */
struct stay {
    double begin, end;
    bool known;
};

struct window {
    double low, high, time, estimates[ESTIMATES];
    int count;
    bool guessed;
};

struct aligner {
    struct map stays;
    uint64_t every; /* one meeting in this many is used */
    double first, width;
    struct window windows[WINDOWS];
};

typedef void tie_visitor(struct aligner *aligner, struct meeting meeting, double begin, double end);

static void remember(struct aligner *aligner, struct meeting meeting, double begin, double end)
{
    struct stay *stay = map_add(&aligner->stays, meeting.key);
    *stay = stay->known ? (struct stay){fmax(stay->begin, begin), fmin(stay->end, end), true}
                        : (struct stay){begin, end, true};
}

static void compare(struct aligner *aligner, struct meeting meeting, double begin, double end)
{
    const struct stay *stay = map_find(&aligner->stays, meeting.key);
    if (!stay)
        return;
    double place = (stay->end - aligner->first) / aligner->width;
    struct window *window = &aligner->windows[(int)fmax(0, fmin(place, WINDOWS - 1))];
    if (window->count == ESTIMATES)
        return;
    window->low = fmax(window->count ? window->low : -INFINITY, stay->begin - end);
    window->high = fmin(window->count ? window->high : INFINITY, stay->end - begin);
    window->time += end;
    window->guessed |= meeting.guessed;
    window->estimates[window->count++] = stay->end - end;
}

struct tie_walk {
    struct aligner *aligner;
    tie_visitor *visit;
};

static void visit_ties(const struct span *span, const struct meeting *meetings, size_t count,
                       void *context)
{
    const struct tie_walk *walk = context;
    if (count == 1 && meetings->ties_clocks && span->kind != SPAN_WAIT && !span->unfinished &&
        !span->result && (meetings->key >> 32) % walk->aligner->every == 0)
        walk->visit(walk->aligner, *meetings, span->begin, span->end);
}

/* Making a communicator is a tie too, and the only one where calls run on a device. */
static void walk_node(struct run *run, size_t node, struct aligner *aligner, tie_visitor *visit)
{
    for (struct trace *trace = run->traces; trace < run->traces + run->trace_count; trace++) {
        if (trace->node != node)
            continue;
        for (size_t i = 0; i < trace->comm_count; i++)
            visit(aligner, (struct meeting){.key = mix(trace->comms[i].id, UINT64_C(1) << 32)},
                  trace_time(trace, trace->comms[i].begin), trace_time(trace, trace->comms[i].end));
        meetings_walk(run, trace, visit_ties, &(struct tie_walk){aligner, visit});
    }
}

/* The wall clock stands where nothing speaks against it. Bounds cross if it drifts in a window. */
static double settle(struct window *window)
{
    double median = sort_for_upper_median(window->estimates, window->count);
    if (window->low <= 0 && window->high >= 0 && fabs(median) < ESTIMATE_ERROR)
        return 0;
    return window->low > window->high ? median : fmax(window->low, fmin(median, window->high));
}

static void correct(struct node *node, struct aligner *aligner)
{
    struct polyline *line = &node->correction;
    node->uncertainty = -1;
    for (struct window *window = aligner->windows; window < aligner->windows + WINDOWS; window++) {
        if (!window->count || (window->guessed && window->low > window->high))
            continue;
        struct point point = {window->time / window->count, settle(window)};
        if (line->count && point.x <= line->points[line->count - 1].x)
            continue;
        *APPEND(line->points, line->count) = point;
        double doubt = fmax(fabs(point.y - window->low), fabs(window->high - point.y));
        node->uncertainty = fmax(node->uncertainty, doubt);
    }
}

void clocks_align(struct run *run)
{
    if (run->node_count < 2)
        return;
    struct aligner *aligner = zeroed(1, sizeof *aligner);
    aligner->stays.value_size = sizeof(struct stay);
    aligner->every = 1 + run->durations.count / run->size / TIES_MAX;
    aligner->first = run->traces->start;
    aligner->width = fmax(LEAST_WINDOW, run->traces->length / WINDOWS);
    walk_node(run, 0, aligner, remember);
    for (size_t node = 1; node < run->node_count; node++) {
        memset(aligner->windows, 0, sizeof aligner->windows);
        walk_node(run, node, aligner, compare);
        correct(&run->nodes[node], aligner);
    }
    map_free(&aligner->stays);
    free(aligner);
}
