/* A communicator: a team, the backend that serves it, and what has been posted to it. */
#ifndef ICCL_COMM_H
#define ICCL_COMM_H

#include <pthread.h>

#include "backends/backend.h"
#include "backends/pool.h"
#include "common/util/timer.h"
#include "lib/handles.h"
#include "lib/request.h"

struct iccl_comm {
    struct iccl_backend *backend; /* NULL once Finalize has ended it */
    infinicclComm_t handle;
    uint32_t sequence; /* of the latest collective */
    uint64_t history;  /* see ICCL_SIGNATURE_HISTORY */
    uint32_t splits, shrinks;
    uint32_t trace_number; /* 0 unless the trace knows it */
    int device_index;      /* -1 for the CPU */
    bool from_unique_id, ends_with_job;
    bool is_left_out;                /* CommShrink has failed on it */
    bool with_devices;               /* of any rank; its calls go through lib/batch.h */
    bool may_hold_streams;           /* see lib/holds.h */
    _Atomic pthread_t failed_holder; /* a thread whose hold has failed, or 0 */
    atomic_bool error_returned;      /* the program has been given the backend's */
    struct iccl_device_pool *pool;   /* NULL for the CPU */

    struct iccl_posting *postings, *latest; /* that have not ended, oldest first */
    bool in_background, watched;            /* its handle has these two marks */
    bool launching; /* a call without a posting is on its way to the stream, so stay watched */
    /* Since when nothing has moved, or 0. */
    uint64_t stalled_at, next_inspection;
    struct iccl_timer timer;
    /* Traffic with other ranks does not reset these: a dead rank must be found all the same. */
    uint64_t pending_since, inspected_at;
    /* The progress thread's: how long one call into a vendor's library has lasted. */
    unsigned seen_in_library;
    struct iccl_timer library_timer;

    /* While it is traced, the backend has `metered_ops`; see lib/profile_requests.h. */
    const struct iccl_backend_ops *plain_ops;
    struct iccl_backend_ops metered_ops;
    struct iccl_request *being_posted;

    struct iccl_team team;
};

static inline infinicclResult_t iccl_comm_fail_ended(void)
{
    return iccl_fail(infinicclInvalidUsage,
                     "infinicclFinalize has ended this communicator; call Finalize last");
}

/* Enters a handle whose communicator can take calls. Otherwise `*comm` is NULL. */
static inline infinicclResult_t iccl_comm_enter(infinicclComm_t handle, struct iccl_comm **comm)
{
    *comm = iccl_handle_enter(handle);
    if (ICCL_UNLIKELY(!*comm))
        return iccl_handle_fail(handle);
    if ((*comm)->backend)
        return infinicclSuccess;
    *comm = NULL;
    iccl_handle_leave(handle);
    return iccl_comm_fail_ended();
}

#endif
