/*
 * One collective. MPI's blocking calls are its fast ones, but nothing can end them. So a handshake
 * that can be given up goes first, and proves that every rank has come with the same call.
 */
#include <limits.h>
#include <string.h>

#include "backends/mpi/state.h"
#include "common/util/types.h"
#include "devices/cpu/kernels/kernels.h"

/* Up to here a message to every rank costs less than a handshake and any algorithm. */
#define FEW_RANKS 4
/* A blocking call spins, which costs a time slice when the rank that it waits for needs the CPU. */
#define OVERSUBSCRIBED_BLOCKING_MIN (256 * ICCL_KIB)
/* MPI lets each rank add a short vector in its own order, and a NaN's bits depend on the order. */
#define SHORT_SUM_MAX (64 * ICCL_KIB)

/* The handshake ORs these over all ranks. */
enum { CANNOT_BLOCK = 1, IN_PLACE = 2 };

/*
 * A thread that drives several communicators offers to block in only one at a time. Otherwise two
 * ranks could each block in a different one.
 */
static _Thread_local const struct iccl_mpi *offered;

bool iccl_mpi_has_collective(const struct iccl_team *team, const struct iccl_call *call)
{
    size_t element = iccl_type_size(call->type);
    if (team->size <= FEW_RANKS || iccl_call_varies(call) || !call->count)
        return false;
    switch (call->kind) {
    case ICCL_ALL_REDUCE:
        /* Open MPI saturates narrow sums, and NaN in Max and Min is left to chance. */
        return call->op == infinicclSum && element >= 4 && call->count * element <= INT_MAX;
    case ICCL_BROADCAST:
        return call->count * element <= INT_MAX;
    case ICCL_ALL_GATHER:
    case ICCL_ALL_TO_ALL:
        return call->count * element * team->size <= INT_MAX;
    default:
        return false;
    }
}

static void withdraw_offer(const struct iccl_mpi *mpi)
{
    if (offered == mpi)
        offered = NULL;
}

static infinicclResult_t post_round(struct iccl_mpi *mpi)
{
    const int rank = mpi->backend.team->rank, size = mpi->backend.team->size;
    int tag = iccl_mpi_call_tag(mpi, 0);
    if (mpi->distance >= size)
        return infinicclSuccess;
    ICCL_TRY(iccl_transfers_receive(&mpi->messages, &mpi->partners_flags, 1,
                                    (rank + size - mpi->distance) % size, tag));
    return iccl_transfers_send(&mpi->messages, &mpi->flags, 1, (rank + mpi->distance) % size, tag);
}

infinicclResult_t iccl_mpi_collective_begin(struct iccl_mpi *mpi, const struct iccl_call *call)
{
    const struct iccl_team *team = mpi->backend.team;
    mpi->call = call;
    if (call->kind != ICCL_BARRIER && !iccl_mpi_has_collective(team, call)) {
        mpi->phase = ICCL_MPI_MESSAGES;
        return iccl_mpi_messages_post(mpi);
    }
    if (!offered && !call->async &&
        (!team->oversubscribed ||
         call->count * iccl_type_size(call->type) >= OVERSUBSCRIBED_BLOCKING_MIN))
        offered = mpi;
    mpi->phase = ICCL_MPI_HANDSHAKE;
    mpi->flags = (offered == mpi ? 0 : CANNOT_BLOCK) | (call->send == call->recv ? IN_PLACE : 0);
    mpi->partners_flags = 0;
    mpi->distance = 1;
    return post_round(mpi);
}

/* InProgress until every rank is known to have come. */
static infinicclResult_t shake_hands(struct iccl_mpi *mpi, bool *moved)
{
    while (mpi->distance < mpi->backend.team->size) {
        ICCL_TRY(iccl_transfers_poll(&mpi->messages, moved));
        mpi->flags |= mpi->partners_flags;
        mpi->distance *= 2;
        ICCL_TRY(post_round(mpi));
    }
    withdraw_offer(mpi);
    return infinicclSuccess;
}

static infinicclResult_t call_mpi(struct iccl_mpi *mpi, iccl_mpi_handle *request)
{
    const struct iccl_call *call = mpi->call;
    const int rank = mpi->backend.team->rank;
    const size_t bytes = call->count * iccl_type_size(call->type);
    const char *send = call->send;
    if (call->kind == ICCL_ALL_TO_ALL) {
        ICCL_TRY(iccl_mpi_all_to_all_input(mpi, &send));
    } else if (call->kind != ICCL_ALL_REDUCE || mpi->flags & IN_PLACE) {
        /* MPI wants all ranks in place, or none. */
        char *own = call->recv + (call->kind == ICCL_ALL_GATHER ? rank * bytes : 0);
        if (own != send && (call->kind != ICCL_BROADCAST || rank == call->root))
            memcpy(own, send, bytes);
        send = NULL;
    }
    struct iccl_mpi_collective collective = {call->kind, call->type,       send,
                                             call->recv, (int)call->count, call->root};
    return iccl_mpi_check(mpi->module->collective(mpi->comm, &collective, request));
}

static void settle_nans(const struct iccl_call *call)
{
    const void *sum = call->recv;
    if (call->kind == ICCL_ALL_REDUCE && iccl_type_is_float(call->type) &&
        call->count * iccl_type_size(call->type) <= SHORT_SUM_MAX)
        iccl_kernel_find(iccl_kernel_set(0), call->type, infinicclSum, 0)(call->recv, &sum, 1,
                                                                          call->count, 1);
}

static infinicclResult_t advance(struct iccl_mpi *mpi, bool *moved)
{
    if (mpi->phase == ICCL_MPI_MESSAGES)
        return iccl_transfers_poll(&mpi->messages, moved);
    if (mpi->phase == ICCL_MPI_HANDSHAKE) {
        ICCL_TRY(shake_hands(mpi, moved));
        if (mpi->call->kind == ICCL_BARRIER)
            return infinicclSuccess;
        /* A rank that comes late finds the handshakes of those that have given up. */
        ICCL_TRY(iccl_mpi_notes_glance(mpi));
        if (mpi->flags & CANNOT_BLOCK)
            mpi->phase = ICCL_MPI_REQUEST;
        ICCL_TRY(call_mpi(mpi, mpi->phase == ICCL_MPI_REQUEST ? &mpi->request : NULL));
    }
    bool done = true;
    if (mpi->phase == ICCL_MPI_REQUEST)
        ICCL_TRY(iccl_mpi_check(mpi->module->test(&mpi->request, &done, NULL)));
    if (!done)
        return infinicclInProgress;
    settle_nans(mpi->call);
    return infinicclSuccess;
}

infinicclResult_t iccl_mpi_collective_poll(struct iccl_mpi *mpi, bool *moved)
{
    ICCL_TRY(advance(mpi, moved));
    *moved = true;
    mpi->phase = ICCL_MPI_IDLE;
    if (ICCL_UNLIKELY(mpi->spare))
        iccl_lease_return(&mpi->spare);
    return infinicclSuccess;
}

void iccl_mpi_collective_drop(struct iccl_mpi *mpi)
{
    withdraw_offer(mpi);
    iccl_transfers_drop(&mpi->messages);
    iccl_lease_retire(&mpi->spare);
    mpi->phase = ICCL_MPI_IDLE;
}
