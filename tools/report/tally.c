/* Adds up a run: by rank, by pair of ranks, and along its time. */
#include "tools/report/tally.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/util/text.h"
#include "tools/common/heap.h"
#include "tools/report/figures.h"
#include "tools/report/groups.h"
#include "tools/report/interception.h"
#include "tools/report/saving.h"
#include "tools/report/wording.h"

#define ROWS_MAX 64 /* of the time line and the matrix; beyond it, neighbours share a row */
#define COLUMNS 440
#define REQUESTS_NAMED 8 /* of those that a rank leaves in flight */

struct rank_sums {
    double calls, wire, parts[PARTS];
    double waited, caused, times_last, meetings;
    double requests, request_waits, request_wait;
};

struct rank {
    double first, last;       /* of its traces */
    struct rank_sums sums[2]; /* of the whole run, and of the steady state */
    struct saving saving;
    bool traced, cut_short;
    struct iccl_signature_text stuck_in;
    double stuck_for;
    double left_in_flight;
    json_t *oldest_in_flight;
};

enum scope { WHOLE, STEADY };

struct tally {
    const struct run *run;
    struct rank *ranks;
    int ranks_per_row, rows;
    double matrix[ROWS_MAX][ROWS_MAX];
    double timeline[ROWS_MAX][PARTS][COLUMNS];
    double inner[ICCL_TRACE_LANES]; /* time in our calls within the open range of MPI */
    struct operations operations;
    struct interception interception;
    struct map series;
    struct overlap overlap;
    struct groups groups;
    /* By rank. */
    struct rank_flights *flights;
    struct causes *causes;
};

static void paint(const struct run *run, double *columns, double begin, double end)
{
    double scale = COLUMNS / (run->to - run->from);
    double left = fmax(0, (begin - run->from) * scale);
    double right = fmin(COLUMNS, (end - run->from) * scale);
    for (int column = (int)fmin(left, COLUMNS); fmax(left, column) < right; column++)
        columns[column] += fmin(right, column + 1) - fmax(left, column);
}

static void divide(const struct span *span, double late, double parts[PARTS])
{
    double length = span->end - span->begin;
    parts[PART_REDUCING] = span->phases[ICCL_PHASE_REDUCE];
    parts[PART_CODEC] = span->phases[ICCL_PHASE_CODEC];
    if (span_is_in_library(span)) {
        parts[PART_WAITING] = span->phases[ICCL_PHASE_WAIT];
        parts[PART_MOVING] =
            fmax(0, length - parts[PART_WAITING] - parts[PART_REDUCING] - parts[PART_CODEC]);
    } else if (span->kind == SPAN_RANGE && span->communicates && !span->holds_call) {
        parts[PART_WAITING] = late;
        parts[PART_FOREIGN] = length - late;
    }
}

static struct iccl_signature_text name_of(const struct span *span)
{
    struct iccl_signature_text name = {""};
    if (span->kind == SPAN_WAIT)
        iccl_text_append(name.text, sizeof name.text, "RequestWait for ");
    if (span->member_count != 1 && (span->kind == SPAN_CALL || !span->member_count)) {
        iccl_text_append(name.text, sizeof name.text, "%s", span->name);
        return name;
    }
    iccl_text_append(name.text, sizeof name.text, "%s%s",
                     span->member_count > 1 ? "the group of " : "",
                     iccl_signature_name(&span->members->signature).text);
    return name;
}

static void note_left_in_flight(struct rank *rank, const struct span *span)
{
    if (rank->left_in_flight++ == 0)
        rank->oldest_in_flight = json_array();
    json_array_append_new(rank->oldest_in_flight,
                          json_pack("{ss sf}", "name", name_of(span).text, "time_s",
                                    SECONDS(span->end - span->begin)));
    sort_falling(rank->oldest_in_flight, "time_s");
    json_array_remove(rank->oldest_in_flight, REQUESTS_NAMED);
}

/* Our calls count wherever they are, and a range of MPI around some counts for what they leave. */
static void add_to_rank(struct tally *tally, const struct span *span, double parts[PARTS])
{
    struct rank *rank = &tally->ranks[span->rank];
    double *inner = &tally->inner[span->lane], at = span->begin;
    if (span_is_in_library(span) && !span->outermost) {
        *inner += span->end - span->begin;
    } else if (span->holds_call) {
        parts[PART_FOREIGN] = fmax(0, span->end - span->begin - *inner);
        *inner = 0;
    }
    if (span->unfinished && !*rank->stuck_in.text) {
        rank->stuck_in = name_of(span);
        rank->stuck_for = span->end - span->begin;
    }
    for (int part = 0; part < PARTS; at += parts[part++])
        if (parts[part] > 0)
            paint(tally->run, tally->timeline[span->rank / tally->ranks_per_row][part], at,
                  at + parts[part]);
}

static const struct steady_state *bounds_of(const struct run *run, int rank, enum scope scope)
{
    static const struct steady_state all_time = {.from = -INFINITY, .to = INFINITY};
    return scope == STEADY ? &run->steady[rank] : &all_time;
}

static void add_delay(struct tally *tally, enum scope scope, const struct span *span,
                      struct delay delay)
{
    const struct steady_state *bounds = bounds_of(tally->run, span->rank, scope);
    struct rank_sums *sums = &tally->ranks[span->rank].sums[scope];
    double time = steady_overlap(bounds, span->begin, span->begin + delay.time);
    bool was_last = delay.was_last && steady_counts(bounds, span);
    sums->times_last += was_last;
    sums->meetings += was_last || (delay.time > 0 && steady_counts(bounds, span));
    sums->waited += time;
    tally->ranks[delay.rank].sums[scope].caused += time;
}

/* A request's time is not the rank's: the program may have computed through all of it. */
static void add_to_sums(struct tally *tally, enum scope scope, const struct span *span,
                        const double parts[PARTS])
{
    const struct steady_state *bounds = bounds_of(tally->run, span->rank, scope);
    struct rank_sums *sums = &tally->ranks[span->rank].sums[scope];
    bool is_request = span->kind == SPAN_REQUEST;
    if (steady_counts(bounds, span)) {
        sums->calls += span->outermost && (is_request || !span->request);
        sums->wire += (double)span->wire;
        sums->requests += is_request;
        sums->request_waits += span->kind == SPAN_WAIT;
    }
    if (span->kind == SPAN_WAIT)
        sums->request_wait += steady_overlap(bounds, span->begin, span->end);
    double at = span->begin;
    for (int part = 0; part < PARTS && !is_request; at += parts[part++])
        sums->parts[part] += steady_overlap(bounds, at, at + parts[part]);
}

static void add_span(const struct span *span, const struct meeting *meetings, size_t count,
                     void *context)
{
    struct tally *tally = context;
    if (span->kind == SPAN_SAMPLE) {
        samples_add(&tally->series, tally->run, span);
        return;
    }
    /* Only a trace that was replaced since the survey has such a rank. */
    if (span->rank >= tally->run->size)
        return;
    const struct run *run = tally->run;
    struct rank *rank = &tally->ranks[span->rank];
    struct delay delay = meetings_delay(run, span, meetings, count);
    struct diagnosis diagnosis = causes_diagnose(run, span, delay);
    if (span->kind == SPAN_REQUEST)
        delay.time = 0; /* only the wait for it holds the rank up */
    double parts[PARTS] = {0};
    divide(span, delay.time, parts);
    operations_add(&tally->operations, span, parts, delay.time, &run->steady[span->rank]);
    interception_add(&tally->interception, span);
    if (span->kind == SPAN_RANGE && !span->outermost)
        return;
    overlap_add(&tally->overlap, run, span, &diagnosis);
    causes_add(tally->causes, run, span, &diagnosis);
    saving_add(&rank->saving, run, span, &diagnosis);
    groups_add(&tally->groups, run, span, &diagnosis);
    if (span->kind != SPAN_REQUEST)
        add_to_rank(tally, span, parts);
    else if (span->unfinished)
        note_left_in_flight(rank, span);
    tally->matrix[span->rank / tally->ranks_per_row][delay.rank / tally->ranks_per_row] +=
        delay.time;
    for (enum scope scope = WHOLE; scope <= STEADY; scope++) {
        add_delay(tally, scope, span, delay);
        add_to_sums(tally, scope, span, parts);
    }
}

static void add_trace(struct tally *tally, struct trace *trace)
{
    memset(tally->inner, 0, sizeof tally->inner);
    meetings_walk(tally->run, trace, add_span, tally);
    overlap_finish(&tally->overlap, tally->run, tally->flights);
    double first = trace_time(trace, trace->header.stamp.ticks), last = first + trace->length;
    for (int lane = 0; lane < ICCL_TRACE_LANES; lane++) {
        struct rank *rank = &tally->ranks[iccl_min(trace_rank(trace, lane), tally->run->size - 1)];
        rank->first = rank->traced ? fmin(rank->first, first) : first;
        rank->last = fmax(rank->last, last);
        rank->traced = true;
        rank->cut_short |= !trace->exited;
    }
}

static json_t *describe_sums(const struct rank_sums *sums, double time,
                             const struct flight_time *flight)
{
    json_t *object =
        json_pack("{sf so so sf sf so so so so sf sf sf}", "time_s", SECONDS(time), "calls",
                  whole(sums->calls), "wire_bytes", whole(sums->wire), "for_late_ranks_s",
                  SECONDS(sums->waited), "kept_others_s", SECONDS(sums->caused), "times_last",
                  whole(sums->times_last), "times_compared", whole(sums->meetings), "requests",
                  whole(sums->requests), "request_waits", whole(sums->request_waits),
                  "request_wait_s", SECONDS(sums->request_wait), "in_flight_s",
                  SECONDS(flight->all), "hidden_s", SECONDS(flight->hidden));
    parts_store(sums->parts, object);
    return object;
}

static json_t *describe_steady(const struct tally *tally, int number)
{
    const struct rank *rank = &tally->ranks[number];
    const struct steady_state *steady = &tally->run->steady[number];
    const struct flight_time *flight = &tally->flights[number].steady;
    json_t *object =
        describe_sums(&rank->sums[STEADY], steady_overlap(steady, rank->first, rank->last), flight);
    set_seconds(object, "startup_s", fmax(0, fmin(steady->from, rank->last) - rank->first));
    set_seconds(object, "after_steps_s", fmax(0, rank->last - fmax(steady->to, rank->first)));
    causes_store(&tally->causes[number], object);
    overlap_store(flight, object);
    saving_store(&rank->saving, flight->causes[CAUSE_LINK], object);
    return object;
}

/* Each figure's mean over the ranks. */
static json_t *average_steady(const json_t *ranks)
{
    json_t *mean = json_object(), *rank, *value;
    const char *key;
    size_t i;
    json_array_foreach (ranks, i, rank)
        json_object_foreach (json_object_get(rank, "steady"), key, value)
            json_object_set_new(
                mean, key,
                json_real(number_of(mean, key) +
                          json_number_value(value) / (double)json_array_size(ranks)));
    return mean;
}

static json_t *describe_rank(const struct tally *tally, int number)
{
    const struct rank *rank = &tally->ranks[number];
    json_t *object = json_pack("{si ss sb}", "rank", number, "node",
                               tally->run->nodes[tally->run->rank_nodes[number]].name, "exited",
                               !rank->cut_short);
    json_object_update_new(object, describe_sums(&rank->sums[WHOLE], rank->last - rank->first,
                                                 &tally->flights[number].whole));
    json_object_update_new(object,
                           json_pack("{so so so}", "left_in_flight", whole(rank->left_in_flight),
                                     "oldest_in_flight",
                                     rank->oldest_in_flight ? rank->oldest_in_flight : json_array(),
                                     "steady", describe_steady(tally, number)));
    if (*rank->stuck_in.text)
        json_object_set_new(
            object, "unfinished",
            json_pack("{ss sf}", "name", rank->stuck_in.text, "time_s", SECONDS(rank->stuck_for)));
    return object;
}

/* For each row and part, the percentage of each column. */
static json_t *describe_timeline(const struct tally *tally)
{
    json_t *rows = json_array();
    for (int row = 0; row < tally->rows; row++) {
        int first = row * tally->ranks_per_row;
        double ranks = (double)iccl_min(tally->ranks_per_row, tally->run->size - first);
        json_t *parts = json_array();
        for (int part = 0; part < PARTS; part++) {
            json_t *columns = json_array();
            for (int i = 0; i < COLUMNS; i++)
                json_array_append_new(columns, whole(100 * tally->timeline[row][part][i] / ranks));
            json_array_append_new(parts, columns);
        }
        json_array_append_new(rows, parts);
    }
    return rows;
}

static json_t *describe_matrix(const struct tally *tally)
{
    json_t *rows = json_array();
    for (int row = 0; row < tally->rows; row++) {
        json_t *cells = json_array();
        for (int column = 0; column < tally->rows; column++)
            json_array_append_new(cells, json_real(SECONDS(tally->matrix[row][column])));
        json_array_append_new(rows, cells);
    }
    return rows;
}

static json_t *describe_nodes(const struct run *run)
{
    json_t *nodes = json_array();
    for (const struct node *node = run->nodes; node < run->nodes + run->node_count; node++) {
        double shift = polyline_at(&node->correction, run->length / 2, false);
        json_array_append_new(
            nodes,
            json_pack("{ss sf so}", "name", node->name, "clock_correction_s", SECONDS(shift),
                      "clock_uncertainty_s",
                      node->uncertainty < 0 ? json_null() : json_real(SECONDS(node->uncertainty))));
    }
    return nodes;
}

/* What several nodes say alike is said once. */
static json_t *gather_notes(const struct run *run)
{
    json_t *notes = json_array(), *sayers = json_object(), *entry;
    const char *note;
    size_t i;
    for (const struct trace *trace = run->traces; trace < run->traces + run->trace_count; trace++) {
        json_array_foreach (trace->notes, i, entry)
            say(array_at(sayers, json_string_value(entry)), "%s", trace->header.node);
        if (trace->damaged)
            say(notes, "%s is damaged, and only its beginning was read.",
                strrchr(trace->path, '/') + 1);
        for (i = 0; i < trace->comm_count; i++)
            if (trace->comms[i].on_device)
                say(notes, "A call on GPU memory may return before it has run. Its time here is "
                           "the time that the host spent in it.");
    }
    json_object_foreach (sayers, note, entry)
        say(notes, "%s: %s", listed(entry).text, note);
    json_decref(sayers);
    return notes;
}

static void describe_run(const struct run *run, json_t *report)
{
    char start[32] = "";
    struct tm date;
    if (gmtime_r(&(time_t){(time_t)(run->wall / ICCL_SECOND)}, &date))
        strftime(start, sizeof start, "%F %T UTC", &date);
    json_t *backends = json_array();
    for (const struct trace *trace = run->traces; trace < run->traces + run->trace_count; trace++)
        for (size_t i = 0; i < trace->comm_count; i++)
            say(backends, "%s", trace->comms[i].backend);
    json_object_update_new(
        report,
        json_pack("{ss ss ss sf si so so so sf sf}", "program", run->traces->header.program, "job",
                  run->traces->header.job, "start", start, "time_s", SECONDS(run->length), "size",
                  run->size, "backends", backends, "nodes", describe_nodes(run), "notes",
                  gather_notes(run), "from_s", SECONDS(run->from), "to_s", SECONDS(run->to)));
}

void tally_run(const struct run *run, json_t *report)
{
    struct tally *tally = zeroed(1, sizeof *tally);
    tally->run = run;
    tally->ranks = zeroed(run->size, sizeof *tally->ranks);
    tally->flights = zeroed(run->size, sizeof *tally->flights);
    tally->causes = zeroed(run->size, sizeof *tally->causes);
    tally->ranks_per_row = (int)iccl_divide_up(run->size, ROWS_MAX);
    tally->rows = (int)iccl_divide_up(run->size, tally->ranks_per_row);
    for (size_t i = 0; i < run->trace_count; i++)
        add_trace(tally, &run->traces[i]);

    describe_run(run, report);
    json_t *ranks = array_at(report, "ranks");
    for (int rank = 0; rank < run->size; rank++)
        if (run->rank_nodes[rank] != SIZE_MAX)
            json_array_append_new(ranks, describe_rank(tally, rank));
    json_object_update_new(
        report, json_pack("{so so so}", "steps", steps_describe(run->steady, run->size), "steady",
                          average_steady(ranks), "link_bytes_per_s", causes_link_rate(ranks)));
    groups_finish(&tally->groups, report);
    operations_finish(&tally->operations, report);
    interception_finish(&tally->interception, run, report);
    samples_finish(&tally->series, run, report);
    json_object_update_new(report, json_pack("{si so so}", "ranks_per_row", tally->ranks_per_row,
                                             "waited_for_s", describe_matrix(tally), "timeline",
                                             describe_timeline(tally)));
    free(tally->flights);
    free(tally->causes);
    free(tally->ranks);
    free(tally);
}
