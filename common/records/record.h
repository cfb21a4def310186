/*
 * Each rank's recent calls, where iccl-status can read them without the rank's help.
 *
 * A process has one table, in a file without a name that is reached through /proc/PID/fd. So only
 * its owner can open it, and it ends with the process. One thread at a time writes a record.
 */
#ifndef ICCL_RECORD_H
#define ICCL_RECORD_H

#include <stdatomic.h>

#include "common/records/loss.h"
#include "common/util/signature.h"

#define ICCL_RECORDS_FILE "infiniccl-records"
#define ICCL_RECORDS_MAGIC UINT64_C(0x1cc1ec0bd5000004) /* changes with the layout */
#define ICCL_RECORDS_MAX 1024
#define ICCL_RECORD_LOSSES 1024
#define ICCL_RECORD_CALLS 8
#define ICCL_RECORD_NODE_MAX 72
#define ICCL_RECORD_MESSAGE_MAX 320

enum iccl_record_state {
    ICCL_RECORD_FREE,
    ICCL_RECORD_STARTING, /* waits for the others to make a communicator */
    ICCL_RECORD_READY,
    ICCL_RECORD_FAILED,
    ICCL_RECORD_STATES
};

/* What tells start-ups apart: these two, or the hash of a unique id. */
enum { ICCL_RECORD_INIT = 1, ICCL_RECORD_INIT_ALL };

struct iccl_wait {
    uint64_t since;     /* 0 unless nothing has moved since then */
    uint64_t looked_at; /* renewed all through a wait */
    struct iccl_signature awaited;
};

/* One rank of one communicator. Times are on the node's monotonic clock. */
struct iccl_record {
    _Atomic uint64_t begun; /* calls; the latest is calls[(begun - 1) % CALLS] */
    uint64_t ended;
    uint32_t sequence;  /* of the latest collective */
    uint32_t unawaited; /* of the calls in flight, those for which no thread is blocked */
    struct iccl_signature calls[ICCL_RECORD_CALLS];

    struct iccl_signature oldest; /* in flight, while nothing moves; otherwise zeros */

    /* For a call that the program needs; and for an enqueued one, of which the router's own thread
     * writes. */
    struct iccl_wait wait, wait_on_stream;
    uint64_t longest_wait, last_wait, last_wait_end; /* of the waits that have ended */

    _Atomic uint32_t state;
    int32_t rank, size, error;
    int32_t callers_only;                 /* its requests advance only while it is in a call */
    uint64_t communicator;                /* the same on all its ranks */
    char next_node[ICCL_RECORD_NODE_MAX]; /* of the next rank, which may not live to say it */
    char message[ICCL_RECORD_MESSAGE_MAX];
};

struct iccl_records_header {
    uint64_t magic;
    int32_t pid;       /* a forked child holds the file too, but is no rank */
    int32_t job, step; /* Slurm's, or -1 */
    char node[ICCL_RECORD_NODE_MAX];
};

struct iccl_records {
    struct iccl_records_header header;
    struct iccl_record records[ICCL_RECORDS_MAX];
    struct iccl_loss losses[ICCL_RECORD_LOSSES]; /* up to the first whose `wall` is 0 */
};

_Static_assert(sizeof(struct iccl_records) <= ICCL_MIB, "the manual gives this least ulimit -f");

/*
 * NULL if there is no room: a job does not fail for want of a record, and all that follows takes
 * NULL. `next_node` is NULL at start-up. Opening and closing are thread-safe.
 */
struct iccl_record *iccl_record_open(uint64_t communicator, int rank, int size,
                                     const char *next_node);
void iccl_record_close(struct iccl_record *record);
/* It stays for the life of the process. Thread-safe too. */
void iccl_record_loss(const struct iccl_loss *loss);

/* These two are on the path of every call. */
static inline void iccl_record_begin(struct iccl_record *record,
                                     const struct iccl_signature *signature)
{
    if (!ICCL_WATCHED || !record)
        return;
    uint64_t begun = atomic_load_explicit(&record->begun, memory_order_relaxed);
    record->calls[begun % ICCL_RECORD_CALLS] = *signature;
    if (iccl_kind_is_collective(iccl_signature_kind(signature)))
        record->sequence = signature->sequence;
    atomic_store_explicit(&record->begun, begun + 1, memory_order_release);
}

static inline void iccl_record_end(struct iccl_record *record, int calls)
{
    if (ICCL_WATCHED && record)
        record->ended += calls;
}

static inline void iccl_record_unawaited(struct iccl_record *record, uint32_t calls)
{
    if (ICCL_WATCHED && record)
        record->unawaited = calls;
}

/* Nothing has moved. A wait lasts from the first of these with an `awaited`. Both may be NULL. */
void iccl_record_stall(struct iccl_record *record, const struct iccl_signature *oldest,
                       const struct iccl_signature *awaited, uint64_t now);
/* A call on a stream has not advanced from `since` to `now`. A NULL `awaited` ends that wait. */
void iccl_record_wait_on_stream(struct iccl_record *record, const struct iccl_signature *awaited,
                                uint64_t since, uint64_t now);
/* Ends the stall, if there is one. */
void iccl_record_resume(struct iccl_record *record);
void iccl_record_fail(struct iccl_record *record, infinicclResult_t error, const char *message);

#endif
