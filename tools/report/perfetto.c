/* A run in the JSON trace event format, which ui.perfetto.dev opens. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "common/util/types.h"
#include "tools/report/steps.h"

/* A browser takes this many in its stride. */
#define SLICES_MAX 300000

struct writer {
    const struct run *run;
    FILE *out;
    struct histogram durations;
    double floor;
    struct map threads;
    size_t requests;
};

/* The text has been through tidy(). */
static void put_text(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            fputc('\\', out);
        fputc(*text == '\t' ? ' ' : *text, out);
    }
}

/* Perfetto gives process 0 a meaning of its own. Nodes follow the ranks. */
static void name_process(FILE *out, size_t process, const char *before, const char *node)
{
    fprintf(out, ",\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%zu,\"args\":{\"name\":\"%s",
            process + 1, before);
    put_text(out, node);
    fputs("\"}}", out);
}

static size_t thread_of(struct writer *writer, const struct span *span)
{
    size_t *thread = map_add(&writer->threads, mix((uintptr_t)span->trace, (uint64_t)span->lane));
    if (*thread)
        return *thread;
    *thread = writer->run->size + writer->run->node_count + writer->threads.count;
    fprintf(
        writer->out,
        ",\n{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":%d,\"tid\":%zu,\"args\":{\"name\":\"",
        span->rank + 1, *thread);
    put_text(writer->out, span->trace->header.program);
    fputs("\"}}", writer->out);
    return *thread;
}

static void put_member(FILE *out, const struct member *member)
{
    const struct iccl_signature *signature = &member->signature;
    enum iccl_kind kind = iccl_signature_kind(signature);
    if (iccl_kind_is_collective(kind))
        fprintf(out, ",\"number\":%" PRIu32, signature->sequence);
    if (!iccl_kind_is_collective(kind) || iccl_kind_has_root(kind))
        fprintf(out, ",\"%s\":%d", iccl_kind_has_root(kind) ? "root" : "peer",
                iccl_signature_root(signature));
    if (member->comm)
        fprintf(out, ",\"communicator\":\"%08" PRIx32 "\",\"ranks\":%d", (uint32_t)member->comm->id,
                member->comm->size);
}

/* Of a call, or of several on one communicator. */
static void put_group_name(const struct run *run, FILE *out, const struct span *span)
{
    const struct iccl_trace_comm *comm = span->members->comm;
    for (size_t i = 1; i < span->member_count; i++)
        if (span->members[i].comm != comm)
            return;
    const char *name = comm ? communicators_get(run, comm)->name : "";
    if (!*name)
        return;
    fputs(",\"group\":\"", out);
    put_text(out, name);
    fputc('"', out);
}

static void put_call(FILE *out, const struct span *span)
{
    const double *phases = span->phases;
    double moving = span->end - span->begin;
    for (int phase = 0; phase < ICCL_PHASES; phase++)
        moving -= phases[phase];
    fputs(",\"algorithm\":\"", out);
    put_text(out, span->algorithm);
    fputc('"', out);
    if (span->kind == SPAN_CALL)
        fprintf(out, ",\"waiting_us\":%.3f,\"moving_us\":%.3f", phases[ICCL_PHASE_WAIT] / 1e3,
                fmax(moving, 0) / 1e3);
    fprintf(out, ",\"reducing_us\":%.3f,\"codec_us\":%.3f,\"wire_bytes\":%" PRIu64,
            phases[ICCL_PHASE_REDUCE] / 1e3, phases[ICCL_PHASE_CODEC] / 1e3, span->wire);
    if (span->member_count == 1)
        put_member(out, span->members);
    else
        fprintf(out, ",\"calls\":%zu", span->member_count);
    if (span->result)
        fprintf(out, ",\"error\":%" PRIu64, span->result);
}

static bool is_shown(const struct run *run, const struct span *span)
{
    return span->end >= run->from && span->begin <= run->to;
}

/* Requests overlap each other and their thread's slices, so each is a pair of async events. */
static void put_request_edge(const struct writer *writer, const struct span *span, char phase,
                             size_t thread, double time)
{
    fprintf(writer->out,
            "\",\"ph\":\"%c\",\"cat\":\"request\",\"id2\":{\"local\":\"0x%zx\"},\"pid\":%d,"
            "\"tid\":%zu,\"ts\":%.3f",
            phase, writer->requests, span->rank + 1, thread, time / 1e3);
}

static void put_name(FILE *out, const struct span *span)
{
    fputs(",\n{\"name\":\"", out);
    put_text(out, span->name);
}

static void put_span(const struct span *span, const struct meeting *meetings, size_t count,
                     void *context)
{
    struct writer *writer = context;
    FILE *out = writer->out;
    bool is_sample = span->kind == SPAN_SAMPLE;
    if (!is_shown(writer->run, span) || (!is_sample && span->end - span->begin < writer->floor))
        return;
    size_t thread = is_sample ? 0 : thread_of(writer, span);
    /* Both ends are rounded alike, so that what nests stays nested. */
    double begin = round(fmax(span->begin, 0)), end = round(fmax(span->end, 0));
    put_name(out, span);
    if (is_sample) {
        fprintf(out, "\",\"ph\":\"C\",\"pid\":%zu,\"ts\":%.3f,\"args\":{\"\":%.7g}}",
                writer->run->size + span->trace->node + 1, begin / 1e3, span->value);
        return;
    }
    bool is_request = span->kind == SPAN_REQUEST;
    writer->requests += is_request;
    if (is_request)
        put_request_edge(writer, span, 'b', thread, begin);
    else
        fprintf(out, "\",\"ph\":\"X\",\"pid\":%d,\"tid\":%zu,\"ts\":%.3f,\"dur\":%.3f",
                span->rank + 1, thread, begin / 1e3, (end - begin) / 1e3);
    fprintf(out, ",\"args\":{\"bytes\":%" PRIu64, span->bytes);
    if (span->kind == SPAN_CALL || is_request) {
        put_call(out, span);
        put_group_name(writer->run, out, span);
    }
    if (span->request)
        fprintf(out, ",\"request\":%" PRIu64, span->request);
    struct delay delay = meetings_delay(writer->run, span, meetings, count);
    if (delay.time > 0)
        fprintf(out, ",\"last_rank\":%d,\"last_rank_after_us\":%.3f", delay.rank, delay.time / 1e3);
    fputs(span->unfinished ? ",\"unfinished\":true}}" : "}}", out);
    if (is_request) {
        put_name(out, span);
        put_request_edge(writer, span, 'e', thread, end);
        fputc('}', out);
    }
}

static void count_span(const struct span *span, void *context)
{
    struct writer *writer = context;
    if (span->kind != SPAN_SAMPLE && is_shown(writer->run, span))
        histogram_add(&writer->durations, span->end - span->begin);
}

/* On a track of their own, as calls and ranges need not nest in them. The first has the start-up.
 */
static void put_steps(const struct run *run, FILE *out, int rank, size_t thread)
{
    const struct steady_state *steady = &run->steady[rank];
    size_t first = steps_before(steady, run->from), most = SLICES_MAX / (size_t)run->size;
    if (first < steady->mark_count)
        fprintf(out,
                ",\n{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":%d,\"tid\":%zu,"
                "\"args\":{\"name\":\"steps\"}}",
                rank + 1, thread);
    for (size_t i = first; i < iccl_min(steady->mark_count, first + most); i++) {
        double begin = i ? round(fmax(steady->marks[i - 1], 0)) : 0;
        if (begin > run->to)
            return;
        fprintf(out,
                ",\n{\"name\":\"Step %zu\",\"ph\":\"X\",\"cat\":\"step\",\"pid\":%d,\"tid\":%zu,"
                "\"ts\":%.3f,\"dur\":%.3f}",
                i + 1, rank + 1, thread, begin / 1e3,
                (round(fmax(steady->marks[i], 0)) - begin) / 1e3);
    }
}

double perfetto_write(const struct run *run, FILE *out)
{
    struct writer writer = {.run = run, .out = out, .threads.value_size = sizeof(size_t)};
    for (size_t i = 0; i < run->trace_count && run->durations.count > SLICES_MAX; i++)
        trace_walk(&run->traces[i], count_span, &writer);
    writer.floor = histogram_floor(&writer.durations, SLICES_MAX);

    fputs("{\"traceEvents\":[\n{\"ph\":\"M\",\"name\":\"process_sort_index\",\"pid\":1,"
          "\"args\":{\"sort_index\":0}}",
          out);
    for (int rank = 0; rank < run->size; rank++) {
        char label[32];
        snprintf(label, sizeof label, "rank %d on ", rank);
        if (run->rank_nodes[rank] != SIZE_MAX)
            name_process(out, (size_t)rank, label, run->nodes[run->rank_nodes[rank]].name);
    }
    for (size_t node = 0; node < run->node_count; node++)
        name_process(out, run->size + node, "node ", run->nodes[node].name);
    for (size_t i = 0; i < run->trace_count; i++)
        meetings_walk(run, &run->traces[i], put_span, &writer);
    for (int rank = 0; rank < run->size; rank++)
        put_steps(run, out, rank, run->size + run->node_count + writer.threads.count + 1 + rank);
    fputs("\n],\"displayTimeUnit\":\"ns\"}\n", out);
    map_free(&writer.threads);
    return writer.floor;
}
