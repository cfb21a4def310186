/* A communicator: a team, the backend that serves it, and what has been posted to it. */
#ifndef ICCL_COMM_H
#define ICCL_COMM_H

#include "backends/backend.h"
#include "common/util/timer.h"
#include "lib/request.h"

struct iccl_comm {
    struct iccl_backend *backend; /* NULL once Finalize has ended it */
    infinicclComm_t handle;
    uint32_t sequence; /* of the latest collective */
    uint32_t splits;
    uint32_t trace_number; /* 0 unless the trace knows it */
    int device_index;      /* -1 for the CPU */
    bool from_unique_id, ends_with_job;

    struct iccl_posting *postings, *latest; /* that have not ended, oldest first */
    bool in_background, watched;            /* its handle has these two marks */
    /* Since when nothing has moved, or 0. */
    uint64_t stalled_at, next_inspection;
    struct iccl_timer timer;
    /* The progress thread's: how long one call into a vendor's library has lasted. */
    unsigned seen_in_library;
    struct iccl_timer library_timer;

    /* While it is traced, the backend has `metered_ops`; see lib/profile_requests.h. */
    const struct iccl_backend_ops *plain_ops;
    struct iccl_backend_ops metered_ops;
    struct iccl_request *being_posted;

    struct iccl_team team;
};

/* Enters a handle whose communicator can take calls. Otherwise `*comm` is NULL. */
infinicclResult_t iccl_comm_enter(infinicclComm_t handle, struct iccl_comm **comm);

/* The rest is for a thread that is inside. */

/* Numbers the calls and starts them. Returns whether they have all succeeded already. */
static inline bool iccl_comm_start(struct iccl_comm *comm, struct iccl_call *calls, int count)
{
    struct iccl_backend *backend = comm->backend;
    for (int i = 0; i < count && backend->error == infinicclSuccess; i++) {
        if (iccl_kind_is_collective(calls[i].kind))
            calls[i].signature.sequence = ++comm->sequence;
        iccl_record_begin(backend->record, &calls[i].signature);
    }
    if (iccl_backend_start(backend, calls, count) != infinicclSuccess || backend->running)
        return false;
    iccl_record_end(backend->record, count);
    return true;
}

/* Makes calls that have been started and have not succeeded yet a part of `request`. */
void iccl_comm_attach(struct iccl_comm *comm, struct iccl_request *request, struct iccl_call *calls,
                      int count);

/*
 * Gives the calls one chance, and ends the postings that are done. Returns whether anything moved.
 * If nothing did and `now` is not 0, it keeps the time-out and looks for the cause now and then.
 * Requests whose callback has become due are put on the list `*due`.
 */
bool iccl_comm_poll(struct iccl_comm *comm, uint64_t now, struct iccl_request **due);

/* Fails the backend because the user has aborted. */
void iccl_comm_abort(struct iccl_comm *comm);

#endif
