/* Reads one process's trace. It is read again for each walk, so its size does not matter. */
#ifndef ICCL_REPORT_TRACE_H
#define ICCL_REPORT_TRACE_H

#include "common/trace/format.h"
#include "common/trace/meter.h"
#include "tools/common/fields.h"
#include "tools/report/polyline.h"

struct trace {
    char *path;
    struct iccl_trace_header header;
    size_t bytes;          /* of the header and the whole chunks */
    struct polyline clock; /* from ticks to nanoseconds, both since the header's stamp */
    double length;         /* nanoseconds until the last chunk */
    struct iccl_trace_comm *comms;
    struct iccl_trace_comm_name *comm_names; /* one for each; empty unless this process named it */
    size_t comm_count;
    struct iccl_loss *losses;
    size_t loss_count;
    json_t *notes;
    bool exited, damaged;

    /* Known after a walk. */
    bool has_requests;
    struct step_mark {
        uint64_t ticks;
        int lane;
    } * marks;
    size_t mark_count;

    /* The run's to set. A walk's times are start + the clock's, corrected by the polyline. */
    double start;
    const struct polyline *correction;
    size_t node;
    /* Where no launcher gave a rank, a thread has the one of its first call; -1 before. */
    int lane_ranks[ICCL_TRACE_LANES];
};

/* A call, alone or of a group. */
struct member {
    const struct iccl_trace_comm *comm; /* NULL if it is older than the trace */
    struct iccl_signature signature;    /* its count is in bytes */
    uint64_t ordinal; /* of a Send or Recv, among those posted with the same peer */
};

enum span_kind {
    SPAN_CALL,
    SPAN_RANGE,
    SPAN_SAMPLE,
    SPAN_REQUEST, /* its time in flight, which no thread need spend in a call */
    SPAN_POST,    /* GroupEndAsync */
    SPAN_WAIT     /* RequestWait, with the request's members */
};

struct span {
    enum span_kind kind;
    struct trace *trace;
    int lane, rank;
    const char *name;
    double begin, end; /* nanoseconds */
    uint64_t bytes;
    bool unfinished;   /* the trace ends inside it */
    bool communicates; /* it is a call, or a range of MPI or NCCL */
    bool outermost;    /* of those that communicate */
    bool holds_call;   /* it is a range around one of our calls */
    /* The reason that a range directly inside it gives after ICCL_LEFT_TO_MPI, or NULL. */
    const char *left_to_mpi;

    const struct member *members;
    size_t member_count;
    const char *algorithm; /* or the backend */
    uint64_t result, wire;
    double phases[ICCL_PHASES]; /* together no longer than the span */

    uint64_t request; /* its number in the trace, for the last three kinds */
    double value;     /* a sample's */
};

/* Whether a thread spent it inside our library. */
static inline bool span_is_in_library(const struct span *span)
{
    return span->kind == SPAN_CALL || span->kind == SPAN_POST || span->kind == SPAN_WAIT;
}

/* NULL, or why the file cannot be used; trace_close follows either way. */
const char *trace_open(struct trace *trace, const char *path);
void trace_close(struct trace *trace);

/* A lane's calls and ranges come in the order of their ends. Sets `damaged` if it has to stop
 * early. */
typedef void span_visitor(const struct span *span, void *context);
void trace_walk(struct trace *trace, span_visitor *visit, void *context);

double trace_time(const struct trace *trace, uint64_t ticks);
int trace_rank(const struct trace *trace, int lane);

#endif
