/* Adds up a run: by rank, by pair of ranks, and along its time. */
#include "tools/report/tally.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/util/text.h"
#include "tools/report/interception.h"

#define ROWS_MAX 64 /* of the time line and the matrix; beyond it, neighbours share a row */
#define COLUMNS 440
#define REQUESTS_NAMED 8 /* of those that a rank leaves in flight */

struct rank {
    double first, last; /* of its traces */
    double calls, wire, parts[PARTS];
    double waited, caused, times_last, meetings;
    bool traced, cut_short;
    struct iccl_signature_text stuck_in;
    double stuck_for;
    double requests, request_waits, request_wait, left_in_flight;
    json_t *oldest_in_flight;
};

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
    struct flight_time *flight_times; /* by rank */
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

/* Its time is not the rank's: the program may have computed through all of it. */
static void add_request(struct rank *rank, const struct span *span)
{
    rank->requests++;
    rank->calls += span->outermost;
    rank->wire += (double)span->wire;
    if (!span->unfinished)
        return;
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
    rank->calls += span->outermost && !span->request;
    rank->wire += (double)span->wire;
    if (span->kind == SPAN_WAIT) {
        rank->request_waits++;
        rank->request_wait += span->end - span->begin;
    }
    if (span->unfinished && !*rank->stuck_in.text) {
        rank->stuck_in = name_of(span);
        rank->stuck_for = span->end - span->begin;
    }
    for (int part = 0; part < PARTS; at += parts[part++]) {
        rank->parts[part] += parts[part];
        if (parts[part] > 0)
            paint(tally->run, tally->timeline[span->rank / tally->ranks_per_row][part], at,
                  at + parts[part]);
    }
}

static void add_delay(struct tally *tally, int waiter, struct delay delay)
{
    tally->ranks[waiter].times_last += delay.was_last;
    tally->ranks[waiter].meetings += delay.was_last || delay.time > 0;
    tally->ranks[waiter].waited += delay.time;
    tally->ranks[delay.rank].caused += delay.time;
    tally->matrix[waiter / tally->ranks_per_row][delay.rank / tally->ranks_per_row] += delay.time;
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
    struct delay delay = meetings_delay(tally->run, span, meetings, count);
    double parts[PARTS] = {0};
    divide(span, delay.time, parts);
    operations_add(&tally->operations, span, parts, delay.time);
    interception_add(&tally->interception, span);
    add_delay(tally, span->rank, delay);
    if (span->kind == SPAN_RANGE && !span->outermost)
        return;
    overlap_add(&tally->overlap, span);
    if (span->kind == SPAN_REQUEST)
        add_request(&tally->ranks[span->rank], span);
    else
        add_to_rank(tally, span, parts);
}

static void add_trace(struct tally *tally, struct trace *trace)
{
    memset(tally->inner, 0, sizeof tally->inner);
    meetings_walk(tally->run, trace, add_span, tally);
    overlap_finish(&tally->overlap, tally->flight_times);
    double first = trace_time(trace, trace->header.stamp.ticks), last = first + trace->length;
    for (int lane = 0; lane < ICCL_TRACE_LANES; lane++) {
        struct rank *rank = &tally->ranks[iccl_min(trace_rank(trace, lane), tally->run->size - 1)];
        rank->first = rank->traced ? fmin(rank->first, first) : first;
        rank->last = fmax(rank->last, last);
        rank->traced = true;
        rank->cut_short |= !trace->exited;
    }
}

static json_t *describe_rank(const struct tally *tally, int number)
{
    const struct rank *rank = &tally->ranks[number];
    json_t *object =
        json_pack("{si ss sf so so sf sf so so sb}", "rank", number, "node",
                  tally->run->nodes[tally->run->rank_nodes[number]].name, "time_s",
                  SECONDS(rank->last - rank->first), "calls", whole(rank->calls), "wire_bytes",
                  whole(rank->wire), "for_late_ranks_s", SECONDS(rank->waited), "kept_others_s",
                  SECONDS(rank->caused), "times_last", whole(rank->times_last), "times_compared",
                  whole(rank->meetings), "exited", !rank->cut_short);
    parts_store(rank->parts, object);
    const struct flight_time *flight = &tally->flight_times[number];
    json_object_update_new(
        object,
        json_pack("{so so sf sf sf so so}", "requests", whole(rank->requests), "request_waits",
                  whole(rank->request_waits), "request_wait_s", SECONDS(rank->request_wait),
                  "in_flight_s", SECONDS(flight->all), "hidden_s", SECONDS(flight->hidden),
                  "left_in_flight", whole(rank->left_in_flight), "oldest_in_flight",
                  rank->oldest_in_flight ? rank->oldest_in_flight : json_array()));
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
    tally->flight_times = zeroed(run->size, sizeof *tally->flight_times);
    tally->ranks_per_row = (int)iccl_divide_up(run->size, ROWS_MAX);
    tally->rows = (int)iccl_divide_up(run->size, tally->ranks_per_row);
    for (size_t i = 0; i < run->trace_count; i++)
        add_trace(tally, &run->traces[i]);

    describe_run(run, report);
    json_t *ranks = array_at(report, "ranks");
    for (int rank = 0; rank < run->size; rank++)
        if (run->rank_nodes[rank] != SIZE_MAX)
            json_array_append_new(ranks, describe_rank(tally, rank));
    operations_finish(&tally->operations, report);
    interception_finish(&tally->interception, run, report);
    samples_finish(&tally->series, run, report);
    json_object_update_new(report, json_pack("{si so so}", "ranks_per_row", tally->ranks_per_row,
                                             "waited_for_s", describe_matrix(tally), "timeline",
                                             describe_timeline(tally)));
    free(tally->flight_times);
    free(tally->ranks);
    free(tally);
}
