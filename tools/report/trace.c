/* A trace's header and chunks. walk.c reads the events in them. */
#include "tools/report/trace.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tools/common/heap.h"
#include "tools/report/wording.h"

#define RANKS_MAX (1 << 20)
/* Between closer stamps, their own error would show in the rate. */
#define LEAST_STAMP_GAP (50.0 * ICCL_MILLISECOND)
#define LONGEST_TRACE (ICCL_SECOND * 3600 * 24 * 365)

static const char *read_header(FILE *file, struct iccl_trace_header *header)
{
    static char cause[128];
    size_t got = fread(header, 1, sizeof *header, file);
    if (memcmp(header->magic, ICCL_TRACE_MAGIC, iccl_min(got, sizeof header->magic)) != 0)
        return "it is not a trace, or was copied as text";
    if (got < sizeof *header)
        return "it ends inside its header; was the disk full?";
    if (header->version < 1 || header->version > ICCL_TRACE_VERSION) {
        snprintf(cause, sizeof cause,
                 "its format has version %u, and this iccl-report reads up to %d; use a newer one",
                 header->version, ICCL_TRACE_VERSION);
        return cause;
    }
    if (header->rank < 0 || header->rank >= header->size || header->size > RANKS_MAX)
        return "its header is damaged";
    tidy(header->node, sizeof header->node);
    tidy(header->job, sizeof header->job);
    tidy(header->program, sizeof header->program);
    return NULL;
}

static bool add_stamp(struct trace *trace, struct iccl_trace_stamp stamp)
{
    struct polyline *clock = &trace->clock;
    uint64_t passed = stamp.nanoseconds - trace->header.stamp.nanoseconds;
    struct point point = {(double)(stamp.ticks - trace->header.stamp.ticks), (double)passed};
    if (passed > LONGEST_TRACE || point.x > 100.0 * LONGEST_TRACE)
        return false;
    if (point.x <= clock->points[clock->count - 1].x || point.y <= trace->length)
        return true;
    if (clock->count > 1 && trace->length - clock->points[clock->count - 2].y < LEAST_STAMP_GAP)
        clock->points[clock->count - 1] = point;
    else
        *APPEND(clock->points, clock->count) = point;
    trace->length = point.y;
    return true;
}

static bool read_comm(struct trace *trace, FILE *file, size_t bytes)
{
    struct iccl_trace_comm comm;
    if (bytes != sizeof comm || !fread(&comm, sizeof comm, 1, file) ||
        comm.number != trace->comm_count + 1 || comm.rank < 0 || comm.rank >= comm.size ||
        comm.size > RANKS_MAX)
        return false;
    tidy(comm.backend, sizeof comm.backend);
    trace->comm_names = grow(trace->comm_names, trace->comm_count, sizeof *trace->comm_names);
    *APPEND(trace->comms, trace->comm_count) = comm;
    return true;
}

static bool read_comm_name(struct trace *trace, FILE *file, size_t bytes)
{
    struct iccl_trace_comm_name named;
    if (bytes != sizeof named || !fread(&named, sizeof named, 1, file) || !named.number ||
        named.number > trace->comm_count)
        return false;
    tidy(named.name, sizeof named.name);
    trace->comm_names[named.number - 1] = named;
    return true;
}

static bool read_loss(struct trace *trace, FILE *file, size_t bytes)
{
    struct iccl_loss loss;
    if (bytes != sizeof loss || !fread(&loss, sizeof loss, 1, file) || loss.rank < 0 ||
        loss.rank >= RANKS_MAX || loss.survivors > RANKS_MAX || loss.cause >= ICCL_LOSS_CAUSES)
        return false;
    tidy(loss.node, sizeof loss.node);
    *APPEND(trace->losses, trace->loss_count) = loss;
    return true;
}

static bool read_chunk(struct trace *trace, FILE *file, const struct iccl_chunk_head *head)
{
    char note[1024] = "";
    switch (head->kind) {
    case ICCL_CHUNK_COMM:
        return read_comm(trace, file, head->bytes);
    case ICCL_CHUNK_COMM_NAME:
        return read_comm_name(trace, file, head->bytes);
    case ICCL_CHUNK_LOSS:
        return read_loss(trace, file, head->bytes);
    case ICCL_CHUNK_NOTE:
        if (head->bytes >= sizeof note || !fread(note, head->bytes, 1, file))
            return false;
        say(trace->notes, "%s", note);
        return true;
    case ICCL_CHUNK_EXIT:
        return trace->exited = !head->bytes;
    default:
        return fseek(file, head->bytes, SEEK_CUR) == 0;
    }
}

static void read_chunks(struct trace *trace, FILE *file, size_t size)
{
    trace->bytes = sizeof trace->header;
    *APPEND(trace->clock.points, trace->clock.count) = (struct point){0, 0};
    for (struct iccl_chunk_head head; fread(&head, sizeof head, 1, file);) {
        size_t end = trace->bytes + sizeof head + head.bytes;
        trace->damaged = head.kind >= ICCL_CHUNK_KINDS || head.lane >= ICCL_TRACE_LANES ||
                         head.bytes > ICCL_TRACE_CHUNK_MAX || !add_stamp(trace, head.stamp) ||
                         (end <= size && !read_chunk(trace, file, &head));
        if (trace->damaged || end > size)
            return;
        trace->bytes = end;
    }
}

const char *trace_open(struct trace *trace, const char *path)
{
    *trace = (struct trace){.path = copy_of(path), .notes = json_array()};
    memset(trace->lane_ranks, -1, sizeof trace->lane_ranks);
    FILE *file = fopen(path, "re");
    if (!file)
        return strerror(errno);
    struct stat status;
    const char *cause =
        fstat(fileno(file), &status) ? strerror(errno) : read_header(file, &trace->header);
    if (!cause)
        read_chunks(trace, file, (size_t)status.st_size);
    fclose(file);
    return cause;
}

void trace_close(struct trace *trace)
{
    free(trace->path);
    free(trace->clock.points);
    free(trace->comms);
    free(trace->marks);
    free(trace->losses);
    free(trace->comm_names);
    json_decref(trace->notes);
}

double trace_time(const struct trace *trace, uint64_t ticks)
{
    double since = (double)(int64_t)(ticks - trace->header.stamp.ticks);
    double time = trace->start + polyline_at(&trace->clock, since, true);
    return trace->correction ? time + polyline_at(trace->correction, time, false) : time;
}

int trace_rank(const struct trace *trace, int lane)
{
    if (trace->header.size > 1)
        return trace->header.rank;
    if (trace->lane_ranks[lane] >= 0)
        return trace->lane_ranks[lane];
    return trace->comm_count ? trace->comms->rank : 0;
}
