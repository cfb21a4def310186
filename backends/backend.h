/*
 * What runs calls. A backend never blocks in a call: it starts a batch and is then polled, so that
 * one loop gives every backend groups, time-outs and aborts. One thread at a time uses it.
 */
#ifndef ICCL_BACKEND_H
#define ICCL_BACKEND_H

#include "backends/call.h"
#include "backends/team.h"
#include "common/records/record.h"

struct iccl_backend;

/* How long a batch has made no progress. */
struct iccl_stall {
    uint64_t since, now;
    bool expired; /* the time-out has passed */
};

struct iccl_backend_ops {
    const char *name;

    /*
     * Begins `count` calls, which stay valid until the batch ends. Collectives run in order; Sends
     * and Recvs run beside them, in order for each peer. If they have ended already, it may
     * clear `running` to spare the poll.
     */
    infinicclResult_t (*start)(struct iccl_backend *backend, const struct iccl_call *calls,
                               int count);
    /* InProgress until the batch has ended. Sets `*moved` if anything advanced. */
    infinicclResult_t (*poll)(struct iccl_backend *backend, bool *moved);
    /*
     * Looks for a reason to give up: every few milliseconds during a stall, and with a NULL stall
     * between batches. Success means to go on. After an expired stall it must fail.
     */
    infinicclResult_t (*inspect)(struct iccl_backend *backend, const struct iccl_stall *stall);
    /* Tells the other ranks, and lets go of the user's buffers. Only `close` follows. */
    void (*fail)(struct iccl_backend *backend, infinicclResult_t error, const char *message);
    /* Not collective, and returns even if other ranks are dead. */
    void (*close)(struct iccl_backend *backend);
};

/* For a backend that stands beside a vendor's library, which does not tell who is late. */
struct iccl_late_diagnosis {
    /* This rank has entered a collective that runs in the library. */
    void (*note)(struct iccl_late_diagnosis *diagnosis, const struct iccl_signature *signature);
    /* Such a call has timed out. Fails if it can name the rank at fault; may block for 2 s. */
    infinicclResult_t (*find_late_rank)(struct iccl_late_diagnosis *diagnosis,
                                        const struct iccl_signature *signature);
};

/* The first member of each backend's own structure. */
struct iccl_backend {
    const struct iccl_backend_ops *ops;
    struct iccl_team *team;
    struct iccl_record *record; /* set by the API; NULL in a backend that serves another */
    struct iccl_late_diagnosis
        *diagnosis; /* may be NULL; a wrapper passes on the inner backend's */
    /* The batch's first call. `inspect` may put the one here that holds the batch up. */
    const struct iccl_call *awaited;
    bool running;
    _Atomic infinicclResult_t error; /* sticky; `message` is complete before it is set */
    char message[ICCL_MESSAGE_MAX];
};

/* Collective, and fails on all ranks or on none. `team` outlives the backend; `boot` does not. */
typedef infinicclResult_t iccl_backend_open(struct iccl_team *team, struct iccl_boot *boot,
                                            struct iccl_backend **backend);

/* Starts a batch unless the backend has failed. iccl_backends_finish reports either way. */
void iccl_backend_start(struct iccl_backend *backend, const struct iccl_call *calls, int count);

/* Polls in turn until every batch has ended, and returns the first error. */
infinicclResult_t iccl_backends_finish(struct iccl_backend *const *backends, int count);

/* Makes `error`, with this thread's message, the backend's sticky error unless it has one. */
void iccl_backend_fail(struct iccl_backend *backend, infinicclResult_t error);
/* Fails it because the user has aborted. */
void iccl_backend_abort(struct iccl_backend *backend);
/* Fails it if its `inspect` finds a reason. */
void iccl_backend_inspect(struct iccl_backend *backend, const struct iccl_stall *stall);

#endif
