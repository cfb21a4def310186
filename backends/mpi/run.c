/* The backend's operations: one collective at a time, and Sends and Recvs beside it. */
#include <stdlib.h>

#include "backends/mpi/state.h"
#include "common/util/types.h"

static infinicclResult_t send_eagerly(struct iccl_mpi *mpi, struct iccl_call *call, size_t bytes,
                                      int tag)
{
    bool moved;
    ICCL_TRY(iccl_transfers_send_copy(&mpi->loose, call->send, bytes, call->root, tag));
    infinicclResult_t result = iccl_transfers_poll(&mpi->loose, &moved);
    if (result != infinicclInProgress)
        ICCL_TRY(result);
    call->ended = true;
    return iccl_mpi_notes_glance(mpi);
}

static infinicclResult_t begin_p2p(struct iccl_mpi *mpi, struct iccl_call *call)
{
    if (!mpi->p2p && !(mpi->p2p = calloc(mpi->backend.team->size, 2 * sizeof *mpi->p2p)))
        return iccl_fail_memory();
    struct iccl_transfers *lane = call->state =
        &mpi->p2p[2 * call->root + (call->kind == ICCL_RECV)];
    lane->mpi = mpi->module;
    lane->comm = mpi->comm;
    size_t bytes = call->count * iccl_type_size(call->type);
    int tag = iccl_mpi_tag(mpi, ICCL_MPI_P2P, 0);
    if (call->kind == ICCL_RECV)
        return iccl_transfers_receive(lane, call->recv, bytes, call->root, tag);
    if (bytes > ICCL_EAGER_BYTES)
        return iccl_transfers_send(lane, call->send, bytes, call->root, tag);
    return send_eagerly(mpi, call, bytes, tag);
}

static infinicclResult_t check_running(const struct iccl_mpi *mpi)
{
    if (ICCL_UNLIKELY(mpi->module->state() != ICCL_MPI_RUNNING))
        return iccl_fail(infinicclInvalidUsage,
                         "the program has called MPI_Finalize, but this communicator runs on MPI; "
                         "call it later, or choose the native backend");
    return infinicclSuccess;
}

static infinicclResult_t mpi_begin(struct iccl_backend *backend, struct iccl_call *call)
{
    struct iccl_mpi *mpi = (struct iccl_mpi *)backend;
    ICCL_TRY(check_running(mpi));
    return iccl_kind_is_collective(call->kind) ? iccl_mpi_collective_begin(mpi, call)
                                               : begin_p2p(mpi, call);
}

static infinicclResult_t mpi_advance(struct iccl_backend *backend, struct iccl_call *call,
                                     bool *moved)
{
    struct iccl_mpi *mpi = (struct iccl_mpi *)backend;
    if (ICCL_UNLIKELY(call->async))
        ICCL_TRY(check_running(mpi));
    ICCL_TRY(call->state ? iccl_transfers_poll(call->state, moved)
                         : iccl_mpi_collective_poll(mpi, moved));
    /* What came from a rank that had already given up may be anything. */
    return iccl_mpi_notes_glance(mpi);
}

static void drop_all(struct iccl_mpi *mpi)
{
    iccl_mpi_collective_drop(mpi);
    for (int lane = 0; mpi->p2p && lane < 2 * mpi->backend.team->size; lane++)
        iccl_transfers_drop(&mpi->p2p[lane]);
    iccl_transfers_drop(&mpi->loose);
}

static void mpi_fail(struct iccl_backend *backend, infinicclResult_t error, const char *message)
{
    struct iccl_mpi *mpi = (struct iccl_mpi *)backend;
    iccl_mpi_abandon();
    if (mpi->module->state() == ICCL_MPI_RUNNING)
        iccl_mpi_notes_alarm(mpi, error, message);
    drop_all(mpi);
}

static void mpi_close(struct iccl_backend *backend)
{
    struct iccl_mpi *mpi = (struct iccl_mpi *)backend;
    drop_all(mpi);
    iccl_mpi_notes_close(mpi);
    /* After a failure MPI may hold a collective on it that will never end. */
    if (mpi->joined && backend->error == infinicclSuccess &&
        mpi->module->state() == ICCL_MPI_RUNNING)
        mpi->module->leave(mpi->comm);
    iccl_device_pool_leave(mpi->pool, false);
    free(mpi->p2p);
    free(mpi->note);
    free(mpi->waiting_in);
    free(mpi->awaited);
    free(mpi);
}

void iccl_mpi_set_ops(struct iccl_mpi *mpi)
{
#define OPS(title)                                                                                \
    {                                                                                             \
        .name = (title), .dispatch = ICCL_CALLS_BY_LANE, .begin = mpi_begin,                      \
        .advance = mpi_advance, .inspect = iccl_mpi_inspect, .fail = mpi_fail, .close = mpi_close \
    }
    static const struct iccl_backend_ops ompi = OPS("ompi"), mpich = OPS("mpich");
    mpi->backend.ops = mpi->backend.team->settings.backend == ICCL_BACKEND_OMPI ? &ompi : &mpich;
}
