/* Batches: collectives one after another, and Sends and Recvs beside them. */
#include <stdlib.h>

#include "backends/mpi/state.h"
#include "common/util/types.h"

static infinicclResult_t post_p2p(struct iccl_mpi *mpi, const struct iccl_call *call)
{
    size_t bytes = call->count * iccl_type_size(call->type);
    int tag = iccl_mpi_tag(mpi, ICCL_MPI_P2P, 0);
    mpi->p2p_signature = call->signature;
    if (call->kind == ICCL_RECV)
        return iccl_transfers_receive(&mpi->p2p, call->recv, bytes, call->root, tag);
    if (bytes > ICCL_EAGER_BYTES)
        return iccl_transfers_send(&mpi->p2p, call->send, bytes, call->root, tag);
    bool moved;
    ICCL_TRY(iccl_transfers_send_copy(&mpi->loose, call->send, bytes, call->root, tag));
    infinicclResult_t result = iccl_transfers_poll(&mpi->loose, &moved);
    return result == infinicclInProgress ? infinicclSuccess : result;
}

static infinicclResult_t check_running(const struct iccl_mpi *mpi)
{
    if (ICCL_UNLIKELY(mpi->module->state() != ICCL_MPI_RUNNING))
        return iccl_fail(infinicclInvalidUsage,
                         "the program has called MPI_Finalize, but this communicator runs on MPI; "
                         "call it later, or choose the native backend");
    return infinicclSuccess;
}

static infinicclResult_t mpi_start(struct iccl_backend *backend, struct iccl_call *calls)
{
    const int count = calls->group;
    struct iccl_mpi *mpi = (struct iccl_mpi *)backend;
    ICCL_TRY(check_running(mpi));
    mpi->next = calls;
    mpi->end = calls + count;
    mpi->batch_has_p2p = false;
    for (int i = 0; i < count; i++) {
        if (!iccl_kind_is_collective(calls[i].kind)) {
            mpi->batch_has_p2p = true;
            ICCL_TRY(post_p2p(mpi, &calls[i]));
        }
    }
    return infinicclSuccess;
}

static infinicclResult_t poll_collectives(struct iccl_mpi *mpi, bool *moved)
{
    for (;; mpi->next++) {
        if (mpi->phase != ICCL_MPI_IDLE)
            ICCL_TRY(iccl_mpi_collective_poll(mpi, moved));
        if (mpi->next == mpi->end)
            return infinicclSuccess;
        if (iccl_kind_is_collective(mpi->next->kind))
            ICCL_TRY(iccl_mpi_collective_begin(mpi, mpi->next));
    }
}

static infinicclResult_t mpi_poll(struct iccl_backend *backend, struct iccl_call *calls,
                                  bool *moved)
{
    (void)calls;
    struct iccl_mpi *mpi = (struct iccl_mpi *)backend;
    infinicclResult_t p2p =
        mpi->batch_has_p2p ? iccl_transfers_poll(&mpi->p2p, moved) : infinicclSuccess;
    if (p2p != infinicclInProgress)
        ICCL_TRY(p2p);
    ICCL_TRY(poll_collectives(mpi, moved));
    ICCL_TRY(p2p);
    /* What came from a rank that had already given up may be anything. */
    return iccl_mpi_notes_glance(mpi);
}

static struct iccl_mpi *owner_of(struct iccl_backend *p2p_lane)
{
    return (struct iccl_mpi *)((char *)p2p_lane - offsetof(struct iccl_mpi, p2p_lane));
}

static infinicclResult_t lane_start(struct iccl_backend *lane, struct iccl_call *calls)
{
    const int count = calls->group;
    ICCL_TRY(check_running(owner_of(lane)));
    for (int i = 0; i < count; i++)
        ICCL_TRY(post_p2p(owner_of(lane), &calls[i]));
    return infinicclSuccess;
}

static infinicclResult_t lane_poll(struct iccl_backend *lane, struct iccl_call *calls, bool *moved)
{
    (void)calls;
    ICCL_TRY(iccl_transfers_poll(&owner_of(lane)->p2p, moved));
    return iccl_mpi_notes_glance(owner_of(lane));
}

static void lane_fail(struct iccl_backend *lane, infinicclResult_t error, const char *message)
{
    (void)lane, (void)error, (void)message;
}

static void mpi_fail(struct iccl_backend *backend, infinicclResult_t error, const char *message)
{
    struct iccl_mpi *mpi = (struct iccl_mpi *)backend;
    iccl_mpi_abandon();
    if (mpi->module->state() == ICCL_MPI_RUNNING)
        iccl_mpi_notes_alarm(mpi, error, message);
    iccl_mpi_collective_drop(mpi);
    iccl_transfers_drop(&mpi->p2p);
    iccl_transfers_drop(&mpi->loose);
}

static void mpi_close(struct iccl_backend *backend)
{
    struct iccl_mpi *mpi = (struct iccl_mpi *)backend;
    iccl_mpi_collective_drop(mpi);
    iccl_transfers_drop(&mpi->p2p);
    iccl_transfers_drop(&mpi->loose);
    iccl_mpi_notes_close(mpi);
    /* After a failure MPI may hold a collective on it that will never end. */
    if (mpi->joined && backend->error == infinicclSuccess &&
        mpi->module->state() == ICCL_MPI_RUNNING)
        mpi->module->leave(mpi->comm);
    free(mpi->spare);
    free(mpi->note);
    free(mpi->waiting_in);
    free(mpi->awaited);
    free(mpi);
}

void iccl_mpi_set_ops(struct iccl_mpi *mpi)
{
#define OPS(name)                                                                         \
    {                                                                                     \
        name, ICCL_GROUPS_IN_TURN, mpi_start, mpi_poll, iccl_mpi_inspect, NULL, mpi_fail, \
            mpi_close                                                                     \
    }
    static const struct iccl_backend_ops ompi = OPS("ompi"), mpich = OPS("mpich");
    static const struct iccl_backend_ops lane = {.dispatch = ICCL_GROUPS_IN_TURN,
                                                 .begin = lane_start,
                                                 .advance = lane_poll,
                                                 .fail = lane_fail};
    mpi->backend.ops = mpi->backend.team->settings.backend == ICCL_BACKEND_OMPI ? &ompi : &mpich;
    mpi->p2p_lane.ops = &lane;
}
