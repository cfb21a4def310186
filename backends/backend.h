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

/* How a backend would run a call on device memory. */
enum iccl_path {
    ICCL_PATH_STAGED,        /* through host memory */
    ICCL_PATH_LIBRARY,       /* in a vendor's library, on the call's stream */
    ICCL_PATH_BRIDGED,       /* both in turn */
    ICCL_PATH_BRIDGED_LATER, /* and only once earlier calls have launched, so beside the stream */
    ICCL_PATH_CODED,  /* as the library, but with the host beside it, so it holds its stream */
    ICCL_PATH_UNKNOWN /* until `prepare` has succeeded */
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

    /* The rest may be NULL. */

    /* Just before `fail`: returns the error, or a deeper cause of it in its place. */
    infinicclResult_t (*find_cause)(struct iccl_backend *backend, infinicclResult_t error);
    /* Sees each call as it is started, before it waits for its turn, in the caller's thread. */
    infinicclResult_t (*post)(struct iccl_backend *backend, struct iccl_call *call);
    /* For any call, before it is started. Without this, all are staged. */
    enum iccl_path (*path)(const struct iccl_backend *backend, const struct iccl_call *call);
    /* InProgress until every path is known. It needs no call of another rank, and times out. */
    infinicclResult_t (*prepare)(struct iccl_backend *backend, bool during_capture);
    /* Of a vendor's library: turns calls into a launch on their stream, and does not start them. */
    infinicclResult_t (*plan_launch)(struct iccl_backend *backend, const struct iccl_call *calls,
                                     int count, struct iccl_group_launch **launch);
    /*
     * The fast path of a call that is all on the device and takes ICCL_PATH_LIBRARY, while no other
     * runs. In place of starting it, gives a launch that stays the backend's; or NULL for no work.
     */
    infinicclResult_t (*launch_alone)(struct iccl_backend *backend, const struct iccl_call *call,
                                      struct iccl_group_launch **launch);
};

/* A call that has not ended, in a vendor's library or beside it. */
struct iccl_awaited {
    struct iccl_signature signature;
    uint64_t since;
    bool replayed; /* by a graph, so that its sequence number says nothing */
    bool overdue;
};

/* For a backend that stands beside a vendor's library, which does not tell who is late. */
struct iccl_late_diagnosis {
    /* This rank has entered a call. */
    void (*note)(struct iccl_late_diagnosis *diagnosis, const struct iccl_signature *signature);
    /* Several times a second: whether it has calls that have not ended. */
    void (*beat)(struct iccl_late_diagnosis *diagnosis, bool busy);
    /* At the time-out, NULL for the start's. Fails if it can name a rank; may block for 3 s. */
    infinicclResult_t (*find_late_rank)(struct iccl_late_diagnosis *diagnosis,
                                        const struct iccl_awaited *awaited);
    /* Before that. Fails if a rank that the call needs has died. */
    infinicclResult_t (*find_dead_rank)(struct iccl_late_diagnosis *diagnosis,
                                        const struct iccl_awaited *awaited);
    /* After an error of the library's. Fails if any rank has died or failed; may block for 1 s. */
    infinicclResult_t (*await_loss)(struct iccl_late_diagnosis *diagnosis);
};

/* The first member of each backend's own structure. It starts as zeros but for the first two. */
struct iccl_backend {
    const struct iccl_backend_ops *ops;
    struct iccl_team *team;
    struct iccl_record *record;            /* set by the API; NULL in one that serves another */
    struct iccl_late_diagnosis *diagnosis; /* may be NULL */

    struct iccl_call *running, *latest; /* what has begun and not ended, oldest first */
    struct iccl_call *last_collective;  /* the latest call of each lane, until it ends */
    struct iccl_call **last_p2p;        /* two for each rank, from the first Send or Recv on */

    _Atomic infinicclResult_t error; /* sticky; `message` is complete before it is set */
    char message[ICCL_MESSAGE_MAX];
    uint64_t failed_at; /* nanoseconds since 1970 */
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
/* Its `prepare`, of which a failure is sticky too. */
infinicclResult_t iccl_backend_prepare(struct iccl_backend *backend, bool during_capture);
/* Takes NULL. */
void iccl_backend_close(struct iccl_backend *backend);

/* Records "CALL timed out after TIME: ", the cause, and the remedy. Yields RemoteError. */
infinicclResult_t iccl_fail_timeout(const struct iccl_team *team,
                                    const struct iccl_signature *signature, const char *format, ...)
    ICCL_PRINTF(3);

#endif
