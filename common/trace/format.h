/*
 * A trace file, version 4: a header, then chunks, each with a head. Integers are little-endian.
 * A file may end anywhere, and a reader keeps the chunks that are whole. Version 3 is the same
 * without lost ranks, version 2 also lacks steps and the names of communicators, and version 1 the
 * events of requests.
 */
#ifndef ICCL_TRACE_FORMAT_H
#define ICCL_TRACE_FORMAT_H

#include <stdint.h>

#include "common/records/loss.h"
#include "common/util/macros.h"

#define ICCL_TRACE_MAGIC "ICCLTRC\n"
#define ICCL_TRACE_VERSION 4
#define ICCL_TRACE_SUFFIX ".iccltrace"
#define ICCL_TRACE_CHUNK_MAX (128 * ICCL_KIB)
#define ICCL_TRACE_LANES 256
#define ICCL_TRACE_SLOTS 512
#define ICCL_TRACE_NAME_MAX 96 /* with its NUL */

/* One moment on both of a process's clocks. Events count in ticks, whose rate is not stored. */
struct iccl_trace_stamp {
    uint64_t ticks, nanoseconds;
};

struct iccl_trace_header {
    char magic[8];
    uint32_t version;
    int32_t pid, rank, size; /* the launcher's rank and size, or 0 and 1 */
    struct iccl_trace_stamp stamp;
    uint64_t wall; /* nanoseconds since 1970 at that stamp */
    char node[72], job[64], program[64];
};

enum iccl_chunk_kind {
    ICCL_CHUNK_EVENTS,    /* whole events, which continue those of its lane */
    ICCL_CHUNK_COMM,      /* struct iccl_trace_comm */
    ICCL_CHUNK_NOTE,      /* a sentence for the report */
    ICCL_CHUNK_EXIT,      /* empty: the process has ended by itself */
    ICCL_CHUNK_COMM_NAME, /* struct iccl_trace_comm_name; a later one replaces an earlier */
    ICCL_CHUNK_LOSS,      /* struct iccl_loss */
    ICCL_CHUNK_KINDS
};

struct iccl_chunk_head {
    uint16_t kind, lane; /* a lane holds the events of one thread at a time */
    uint32_t bytes;
    struct iccl_trace_stamp stamp; /* when it was written */
};

struct iccl_trace_comm {
    uint64_t id;         /* the same on all its ranks */
    uint64_t begin, end; /* ticks; no rank's creation ends before every rank's has begun */
    uint32_t number;     /* what this file's calls name it by, from 1 */
    int32_t rank, size;
    uint32_t on_device; /* calls may return before they have run */
    char backend[16];
};

struct iccl_trace_comm_name {
    uint32_t number; /* of a communicator in an earlier chunk */
    char name[ICCL_TRACE_NAME_MAX];
};

/*
 * An event is one of these bytes and then unsigned LEB128 numbers. `time` is in ticks since the
 * lane's last `time`, or since 0. `name` is a slot of the lane, which a NAME event has filled.
 */
enum iccl_event {
    ICCL_EVENT_NAME,      /* slot, length, and that many bytes */
    ICCL_EVENT_RANGE,     /* time, name, bytes */
    ICCL_EVENT_RANGE_END, /* time */
    /* time, communicator, signature.what, signature.sequence, bytes. Several before one end are a
       group. */
    ICCL_EVENT_CALL,
    /* time, the algorithm's name, result, ticks waiting, reducing, in the codec, bytes on the wire
     */
    ICCL_EVENT_CALL_END,
    ICCL_EVENT_SAMPLE, /* time, name with a tab before the unit, the bits of a float */
    /* time, request. In place of CALL_END: the calls go on as that request, counted from 1. */
    ICCL_EVENT_POST,
    /* These four may be on any lane, and so come before the POST in the file. */
    ICCL_EVENT_REQUEST_END, /* as CALL_END, with the request after the time */
    ICCL_EVENT_WAIT,        /* time, request: RequestWait begins */
    ICCL_EVENT_WAIT_END,    /* time */
    ICCL_EVENT_RELEASE,     /* time, request: RequestTest or RequestNotify takes its place */
    ICCL_EVENT_STEP,        /* time: a step of the program ends */
    ICCL_EVENTS
};

_Static_assert(sizeof(struct iccl_trace_header) == 248 && sizeof(struct iccl_chunk_head) == 24 &&
                   sizeof(struct iccl_trace_comm) == 56 &&
                   sizeof(struct iccl_trace_comm_name) == 100 && sizeof(struct iccl_loss) == 104,
               "a new layout needs a new version");

#endif
