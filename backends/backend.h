/*
 * What runs calls. A backend never blocks: its calls are started and then polled, so that one loop
 * gives every backend requests, time-outs and aborts. One thread at a time uses it.
 */
#ifndef ICCL_BACKEND_H
#define ICCL_BACKEND_H

#include "backends/call.h"
#include "backends/team.h"
#include "common/records/record.h"

struct iccl_backend;

/* How long a backend has made no progress. */
struct iccl_stall {
    uint64_t since, now;
    bool expired; /* the time-out has passed */
    /* Of its oldest call. It is before `since` if other calls have moved meanwhile. */
    uint64_t pending_since;
};

/* What a backend is given to run, and when. */
enum iccl_dispatch {
    /*
     * Single calls. The collectives are one lane, and the Sends to a peer and the Recvs from it are
     * one each. A call begins when the one before it on its lane has ended.
     */
    ICCL_CALLS_BY_LANE,
    ICCL_GROUPS_IN_TURN, /* all calls that were started together, once the group before has ended */
    ICCL_GROUPS_AT_ONCE, /* the same without waiting, for a backend whose parts keep the order */
};

struct iccl_backend_ops {
    const char *name;
    enum iccl_dispatch dispatch;

    /* Begins `call->group` calls. If they have ended already, it may set `ended` in the first. */
    infinicclResult_t (*begin)(struct iccl_backend *backend, struct iccl_call *call);
    /* InProgress until they have ended. Sets `*moved` if anything advanced. */
    infinicclResult_t (*advance)(struct iccl_backend *backend, struct iccl_call *call, bool *moved);
    /*
     * Looks for a reason to give up: every few milliseconds during a stall, and with a NULL stall
     * while nothing runs. Success means to go on. After an expired stall it must fail.
     */
    infinicclResult_t (*inspect)(struct iccl_backend *backend, const struct iccl_stall *stall);
    /*
     * Before the progress thread sleeps: whether whatever lets the running calls go on will wake
     * it; see iccl_context_sleep. If not, or if this is NULL, the thread only naps.
     */
    bool (*arm)(struct iccl_backend *backend);
    /* Tells the other ranks, and lets go of the calls that are running. Only `close` follows. */
    void (*fail)(struct iccl_backend *backend, infinicclResult_t error, const char *message);
    /* Not collective, and returns even if other ranks are dead. */
    void (*close)(struct iccl_backend *backend);
    /*
     * Sees each call as it is started, before it waits for its turn: in the caller's thread, with
     * the rank's device current. It may lease `posted`, which ends with the call. May be NULL.
     */
    infinicclResult_t (*post)(struct iccl_backend *backend, struct iccl_call *call);
};

/* For a backend that stands beside a vendor's library, which does not tell who is late. */
struct iccl_late_diagnosis {
    /* This rank has entered a collective that runs in the library. */
    void (*note)(struct iccl_late_diagnosis *diagnosis, const struct iccl_signature *signature);
    /* Such a call has timed out. Fails if it can name the rank at fault; may block for 2 s. */
    infinicclResult_t (*find_late_rank)(struct iccl_late_diagnosis *diagnosis,
                                        const struct iccl_signature *signature);
    /* Such a call has been pending `since` then. Fails if a rank that it needs has died. */
    infinicclResult_t (*find_dead_rank)(struct iccl_late_diagnosis *diagnosis,
                                        const struct iccl_signature *signature, uint64_t since);
};

/* The first member of each backend's own structure. It starts as zeros but for the first two. */
struct iccl_backend {
    const struct iccl_backend_ops *ops;
    struct iccl_team *team;
    struct iccl_record *record;            /* set by the API; NULL in one that serves another */
    struct iccl_late_diagnosis *diagnosis; /* may be NULL; a wrapper passes on the inner one's */

    struct iccl_call *running, *latest; /* what has begun and not ended, oldest first */
    struct iccl_call *last_collective;  /* the latest call of each lane, until it ends */
    struct iccl_call **last_p2p;        /* two for each rank, from the first Send or Recv on */

    _Atomic infinicclResult_t error; /* sticky; `message` is complete before it is set */
    char message[ICCL_MESSAGE_MAX];
};

/* Collective, and fails on all ranks or on none. `team` outlives the backend; `boot` does not. */
typedef infinicclResult_t iccl_backend_open(struct iccl_team *team, struct iccl_boot *boot,
                                            struct iccl_backend **backend);

/*
 * Starts a group of calls, beside any that are running. They stay where they are until each has
 * `ended` or the backend has failed. Like iccl_backend_poll, it returns the backend's error.
 */
infinicclResult_t iccl_backend_start(struct iccl_backend *backend, struct iccl_call *calls,
                                     int count);
/* Gives all that runs one chance. InProgress while anything is left. */
infinicclResult_t iccl_backend_poll(struct iccl_backend *backend, bool *moved);

static inline bool iccl_backend_arm(struct iccl_backend *backend)
{
    return !backend->running || (backend->ops->arm && backend->ops->arm(backend));
}

/* Makes `error`, with this thread's message, the backend's sticky error unless it has one. */
void iccl_backend_fail(struct iccl_backend *backend, infinicclResult_t error);
/* Fails it if its `inspect` finds a reason, and returns its error. */
infinicclResult_t iccl_backend_inspect(struct iccl_backend *backend,
                                       const struct iccl_stall *stall);
/* Takes NULL. */
void iccl_backend_close(struct iccl_backend *backend);

/* Records "CALL timed out after TIME: ", the cause, and the remedy. Yields RemoteError. */
infinicclResult_t iccl_fail_timeout(const struct iccl_team *team,
                                    const struct iccl_signature *signature, const char *format, ...)
    ICCL_PRINTF(3);

#endif
