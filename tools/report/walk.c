/* From a trace's events to spans. The file may hold anything. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/common/heap.h"
#include "tools/intercept/mpi_collectives.h"
#include "tools/report/requests.h"
#include "tools/report/wording.h"

#define DEPTH_MAX 64 /* deeper ranges are left out */
#define MEMBERS_MAX (1 << 20)

struct open_range {
    char name[ICCL_TRACE_NAME_MAX], reason[ICCL_TRACE_NAME_MAX];
    uint64_t begin, bytes, calls_before;
    bool communicates, left_to_mpi;
};

struct lane {
    uint64_t time, call_begin, calls;
    uint64_t awaited, wait_begin; /* the request, or 0 outside RequestWait */
    size_t depth, communicating, member_count;
    struct member *members;
    size_t member_room;
    struct open_range ranges[DEPTH_MAX];
    char names[ICCL_TRACE_SLOTS][ICCL_TRACE_NAME_MAX];
};

struct walker {
    struct trace *trace;
    span_visitor *visit;
    void *context;
    struct lane *lanes[ICCL_TRACE_LANES];
    struct requests requests;
    struct map ordinals;
    int lane;
    uint64_t last_tick; /* of the trace: no event is later */
    const unsigned char *at, *end;
    bool bad;
    char kind_names[32][16]; /* by the low bits of signature.what */
    unsigned char chunk[ICCL_TRACE_CHUNK_MAX];
};

static uint64_t take(struct walker *walker)
{
    uint64_t number = 0;
    for (int shift = 0; walker->at < walker->end && shift < 64; shift += 7) {
        number |= (uint64_t)(*walker->at & 0x7f) << shift;
        if (*walker->at++ < 0x80)
            return number;
    }
    walker->bad = true;
    return 0;
}

static uint64_t take_up_to(struct walker *walker, uint64_t most)
{
    uint64_t number = take(walker);
    walker->bad |= number > most;
    return number > most ? 0 : number;
}

static uint64_t take_time(struct walker *walker, struct lane *lane)
{
    lane->time += take_up_to(walker, walker->last_tick - lane->time);
    walker->bad |= lane->time < walker->trace->header.stamp.ticks;
    return lane->time;
}

static char *take_slot(struct walker *walker, struct lane *lane)
{
    return lane->names[take_up_to(walker, ICCL_TRACE_SLOTS - 1)];
}

static struct span make_span(const struct walker *walker, enum span_kind kind, uint64_t begin,
                             uint64_t end)
{
    struct span span = {.kind = kind,
                        .trace = walker->trace,
                        .lane = walker->lane,
                        .rank = trace_rank(walker->trace, walker->lane),
                        .begin = trace_time(walker->trace, begin),
                        .algorithm = ""};
    span.end = fmax(span.begin, trace_time(walker->trace, end));
    return span;
}

static void emit(const struct walker *walker, const struct span *span)
{
    if (!walker->bad)
        walker->visit(span, walker->context);
}

static void emit_for_requests(const struct span *span, void *walker)
{
    emit(walker, span);
}

static void read_name(struct walker *walker, struct lane *lane)
{
    char *name = take_slot(walker, lane);
    size_t length = take_up_to(walker, ICCL_TRACE_NAME_MAX - 1);
    if ((walker->bad |= length > (size_t)(walker->end - walker->at)))
        return;
    memcpy(name, walker->at, length);
    tidy(name, length + 1);
    walker->at += length;
}

static void take_reason(struct open_range *outer, const char *name)
{
    size_t length = strlen(ICCL_LEFT_TO_MPI);
    if (strncmp(name, ICCL_LEFT_TO_MPI, length) != 0)
        return;
    outer->left_to_mpi = true;
    snprintf(outer->reason, sizeof outer->reason, "%s", name + length);
}

static void begin_range(struct walker *walker, struct lane *lane)
{
    uint64_t time = take_time(walker, lane);
    const char *name = take_slot(walker, lane);
    uint64_t bytes = take(walker);
    if (lane->depth && lane->depth <= DEPTH_MAX)
        take_reason(&lane->ranges[lane->depth - 1], name);
    if (lane->depth++ >= DEPTH_MAX)
        return;
    struct open_range *range = &lane->ranges[lane->depth - 1];
    *range = (struct open_range){.begin = time, .bytes = bytes, .calls_before = lane->calls};
    memcpy(range->name, name, sizeof range->name);
    range->communicates = strncmp(name, "MPI_", 4) == 0 || strncmp(name, "nccl", 4) == 0;
    lane->communicating += range->communicates;
}

static void end_range(struct walker *walker, struct lane *lane, uint64_t time, bool unfinished)
{
    if (!lane->depth || --lane->depth >= DEPTH_MAX)
        return;
    const struct open_range *range = &lane->ranges[lane->depth];
    struct span span = make_span(walker, SPAN_RANGE, range->begin, time);
    lane->communicating -= range->communicates;
    span.name = range->name;
    span.bytes = range->bytes;
    span.unfinished = unfinished;
    span.communicates = range->communicates;
    span.outermost = range->communicates && !lane->communicating && !lane->member_count;
    span.holds_call = lane->calls > range->calls_before;
    span.left_to_mpi = range->left_to_mpi ? range->reason : NULL;
    emit(walker, &span);
}

static void begin_call(struct walker *walker, struct lane *lane)
{
    struct trace *trace = walker->trace;
    uint64_t time = take_time(walker, lane), comm = take_up_to(walker, trace->comm_count);
    struct member member = {.comm = comm ? &trace->comms[comm - 1] : NULL};
    member.signature.what = (uint32_t)take(walker);
    member.signature.sequence = (uint32_t)take(walker);
    member.signature.count = take(walker);
    enum iccl_kind kind = iccl_signature_kind(&member.signature);
    if (!iccl_kind_is_collective(kind)) {
        uint64_t key = mix(mix(comm, kind), (uint64_t)iccl_signature_root(&member.signature));
        member.ordinal = ++*(uint64_t *)map_add(&walker->ordinals, key);
    }
    if (!lane->member_count)
        lane->call_begin = time;
    if (trace->lane_ranks[walker->lane] < 0 && member.comm)
        trace->lane_ranks[walker->lane] = member.comm->rank;
    if (lane->member_count == lane->member_room)
        (void)APPEND(lane->members, lane->member_room);
    if (lane->member_count < MEMBERS_MAX)
        lane->members[lane->member_count++] = member;
}

static const char *name_kind(struct walker *walker, const struct iccl_signature *signature)
{
    char *name = walker->kind_names[signature->what % ICCL_LENGTH(walker->kind_names)];
    if (!*name) {
        struct iccl_signature_text text = iccl_signature_name(signature);
        memcpy(name, text.text, iccl_min(strcspn(text.text, " "), sizeof *walker->kind_names - 1));
    }
    return name;
}

/* `rate` is nanoseconds a tick. */
static void read_outcome(struct walker *walker, struct lane *lane, struct span *span, double rate)
{
    const char *algorithm = take_slot(walker, lane);
    if (*algorithm)
        span->algorithm = algorithm;
    span->result = take(walker);
    for (int phase = 0; phase < ICCL_PHASES; phase++)
        span->phases[phase] = rate * (double)take(walker);
    span->wire = take(walker);
}

/* Reducing is estimated from a sample, so it gets what the measured phases leave. */
static void fit_phases(struct span *span)
{
    static const enum iccl_phase by_trust[] = {ICCL_PHASE_WAIT, ICCL_PHASE_CODEC,
                                               ICCL_PHASE_REDUCE};
    double left = span->end - span->begin;
    for (int i = 0; i < ICCL_PHASES; i++)
        left -= span->phases[by_trust[i]] = fmin(span->phases[by_trust[i]], left);
}

static struct span leave_library(struct walker *walker, struct lane *lane, enum span_kind kind,
                                 uint64_t begin, uint64_t end)
{
    struct span span = make_span(walker, kind, begin, end);
    span.communicates = true;
    span.outermost = !lane->communicating;
    lane->calls++;
    return span;
}

/* Takes the lane's calls, of which there is at least one. */
static struct span close_calls(struct walker *walker, struct lane *lane, uint64_t time)
{
    struct span span = leave_library(walker, lane, SPAN_CALL, lane->call_begin, time);
    span.name = lane->member_count > 1 ? "Group" : name_kind(walker, &lane->members->signature);
    span.members = lane->members;
    span.member_count = lane->member_count;
    for (size_t i = 0; i < lane->member_count; i++)
        span.bytes += lane->members[i].signature.count;
    if (lane->members->comm)
        span.algorithm = lane->members->comm->backend;
    lane->member_count = 0;
    return span;
}

static void end_call(struct walker *walker, struct lane *lane, uint64_t time, bool unfinished)
{
    if ((walker->bad |= !lane->member_count))
        return;
    struct span span = close_calls(walker, lane, time);
    double length = span.end - span.begin;
    span.unfinished = unfinished;
    if (unfinished)
        span.phases[ICCL_PHASE_WAIT] = length;
    else
        read_outcome(walker, lane, &span, length / fmax(1, (double)(time - lane->call_begin)));
    fit_phases(&span);
    emit(walker, &span);
}

static uint64_t take_request(struct walker *walker)
{
    uint64_t request = take(walker);
    walker->bad |= !request;
    return request;
}

static void post_request(struct walker *walker, struct lane *lane)
{
    uint64_t time = take_time(walker, lane), request = take_request(walker);
    if ((walker->bad |= !lane->member_count))
        return;
    struct span span = close_calls(walker, lane, time);
    span.request = request;
    walker->trace->has_requests = true;
    walker->bad = !requests_post(&walker->requests, &span);
    span.kind = SPAN_POST;
    span.name = "GroupEndAsync";
    span.algorithm = "";
    span.bytes = span.member_count = 0;
    emit(walker, &span);
}

static void end_request(struct walker *walker, struct lane *lane)
{
    const struct polyline *clock = &walker->trace->clock;
    const struct point *last = &clock->points[clock->count - 1];
    uint64_t time = take_time(walker, lane);
    struct span span = make_span(walker, SPAN_REQUEST, time, time);
    span.request = take_request(walker);
    read_outcome(walker, lane, &span, last->y / fmax(1, last->x));
    walker->bad = walker->bad || !requests_end(&walker->requests, &span);
}

static void begin_wait(struct walker *walker, struct lane *lane)
{
    lane->wait_begin = take_time(walker, lane);
    lane->awaited = take_request(walker);
}

static void end_wait(struct walker *walker, struct lane *lane, uint64_t time, bool unfinished)
{
    if ((walker->bad |= !lane->awaited))
        return;
    struct span span = leave_library(walker, lane, SPAN_WAIT, lane->wait_begin, time);
    span.request = lane->awaited;
    span.unfinished = unfinished;
    span.phases[ICCL_PHASE_WAIT] = span.end - span.begin;
    lane->awaited = 0;
    walker->bad = !requests_release(&walker->requests, &span);
}

static void release_request(struct walker *walker, struct lane *lane)
{
    uint64_t time = take_time(walker, lane);
    struct span span = make_span(walker, SPAN_REQUEST, time, time);
    span.request = take_request(walker);
    walker->bad = walker->bad || !requests_release(&walker->requests, &span);
}

static void read_sample(struct walker *walker, struct lane *lane)
{
    uint64_t time = take_time(walker, lane);
    struct span span = make_span(walker, SPAN_SAMPLE, time, time);
    span.name = take_slot(walker, lane);
    uint32_t bits = (uint32_t)take(walker);
    float value;
    memcpy(&value, &bits, sizeof value);
    span.value = value;
    walker->bad |= !isfinite(value);
    emit(walker, &span);
}

static void mark_step(struct walker *walker, struct lane *lane)
{
    struct step_mark mark = {take_time(walker, lane), walker->lane};
    if (!walker->bad)
        *APPEND(walker->trace->marks, walker->trace->mark_count) = mark;
}

static void read_events(struct walker *walker, struct lane *lane)
{
    while (walker->at < walker->end && !walker->bad) {
        unsigned char event = *walker->at++;
        if (event == ICCL_EVENT_CALL)
            begin_call(walker, lane);
        else if (event == ICCL_EVENT_CALL_END)
            end_call(walker, lane, take_time(walker, lane), false);
        else if (event == ICCL_EVENT_RANGE)
            begin_range(walker, lane);
        else if (event == ICCL_EVENT_RANGE_END)
            end_range(walker, lane, take_time(walker, lane), false);
        else if (event == ICCL_EVENT_NAME)
            read_name(walker, lane);
        else if (event == ICCL_EVENT_SAMPLE)
            read_sample(walker, lane);
        else if (event == ICCL_EVENT_POST)
            post_request(walker, lane);
        else if (event == ICCL_EVENT_REQUEST_END)
            end_request(walker, lane);
        else if (event == ICCL_EVENT_WAIT)
            begin_wait(walker, lane);
        else if (event == ICCL_EVENT_WAIT_END)
            end_wait(walker, lane, take_time(walker, lane), false);
        else if (event == ICCL_EVENT_RELEASE)
            release_request(walker, lane);
        else if (event == ICCL_EVENT_STEP)
            mark_step(walker, lane);
        else
            walker->bad = true;
    }
}

static void read_file(struct walker *walker, FILE *file)
{
    size_t done = sizeof walker->trace->header;
    struct iccl_chunk_head head;
    walker->bad = fseek(file, (long)done, SEEK_SET) != 0;
    for (; done < walker->trace->bytes && !walker->bad; done += sizeof head + head.bytes) {
        if ((walker->bad = !fread(&head, sizeof head, 1, file) || head.lane >= ICCL_TRACE_LANES ||
                           head.bytes > sizeof walker->chunk ||
                           fread(walker->chunk, 1, head.bytes, file) != head.bytes))
            return;
        if (head.kind != ICCL_CHUNK_EVENTS || !head.bytes)
            continue;
        if (!walker->lanes[head.lane])
            walker->lanes[head.lane] = zeroed(1, sizeof(struct lane));
        walker->lane = head.lane;
        walker->at = walker->chunk;
        walker->end = walker->chunk + head.bytes;
        read_events(walker, walker->lanes[head.lane]);
    }
}

static void close_lane(struct walker *walker, struct lane *lane, uint64_t last_tick)
{
    if (lane->member_count)
        end_call(walker, lane, last_tick, true);
    if (lane->awaited)
        end_wait(walker, lane, last_tick, true);
    while (lane->depth)
        end_range(walker, lane, last_tick, true);
    free(lane->members);
    free(lane);
}

void trace_walk(struct trace *trace, span_visitor *visit, void *context)
{
    struct walker *walker = zeroed(1, sizeof *walker);
    uint64_t last_tick =
        trace->header.stamp.ticks + (uint64_t)trace->clock.points[trace->clock.count - 1].x;
    trace->mark_count = 0;
    walker->trace = trace;
    walker->visit = visit;
    walker->context = context;
    walker->requests = (struct requests){.visit = emit_for_requests, .context = walker};
    walker->ordinals.value_size = sizeof(uint64_t);
    walker->last_tick = last_tick + ICCL_MILLISECOND; /* for processors whose counters differ */
    FILE *file = fopen(trace->path, "re");
    if (file) {
        read_file(walker, file);
        fclose(file);
    }
    trace->damaged |= !file || walker->bad;
    for (walker->lane = 0; walker->lane < ICCL_TRACE_LANES; walker->lane++)
        if (walker->lanes[walker->lane])
            close_lane(walker, walker->lanes[walker->lane], last_tick);
    requests_finish(&walker->requests, trace_time(trace, last_tick));
    map_free(&walker->ordinals);
    free(walker);
}
