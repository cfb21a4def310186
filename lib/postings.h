/* From the start of a communicator's calls to their end. All is for a thread that is inside it. */
#ifndef ICCL_POSTINGS_H
#define ICCL_POSTINGS_H

#include "lib/comm.h"

static inline void iccl_comm_sign(struct iccl_comm *comm, struct iccl_call *call)
{
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    struct iccl_signature *signature = &call->signature;
    signature->sequence = ++comm->sequence;
    signature->count &= ICCL_SIGNATURE_COUNT;
    if (comm->team.settings.mismatch == ICCL_MISMATCH_DEFER && iccl_kind_has_root(call->kind)) {
        comm->history = (comm->history ^ comm->history >> 32 ^ signature->what) * golden_ratio;
        comm->history = (comm->history ^ signature->count) * golden_ratio;
        signature->count |= ICCL_SIGNATURE_DEFERS;
    }
    signature->count |= comm->history & ICCL_SIGNATURE_HISTORY;
}

/* Gives back what lib/admission.c has taken. The calls have ended, or the backend has failed. */
static inline void iccl_comm_release_calls(const struct iccl_comm *comm, struct iccl_call *calls,
                                           int count)
{
    for (int i = 0; ICCL_UNLIKELY(comm->pool) && i < count; i++) {
        if (calls[i].load)
            --*calls[i].load;
        iccl_lease_return(&calls[i].posted);
    }
}

/* Numbers the calls and starts them. Returns whether they have all succeeded already. */
static inline bool iccl_comm_start(struct iccl_comm *comm, struct iccl_call *calls, int count)
{
    struct iccl_backend *backend = comm->backend;
    for (int i = 0; i < count && backend->error == infinicclSuccess; i++) {
        if (iccl_kind_is_collective(calls[i].kind))
            iccl_comm_sign(comm, &calls[i]);
        iccl_record_begin(backend->record, &calls[i].signature);
    }
    if (iccl_backend_start(backend, calls, count) != infinicclSuccess || backend->running)
        return false;
    iccl_record_end(backend->record, count);
    iccl_comm_release_calls(comm, calls, count);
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
