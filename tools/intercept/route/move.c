#include "tools/intercept/route/move.h"

#include <stdlib.h>

#include "common/util/log.h"
#include "common/util/types.h"

/* Below this, asking the ranks for their types would cost more than a codec could save. */
#define WORTH_A_CODEC (4 * ICCL_KIB)

/* MPI may overlook this mistake, but only this rank sees it, so it cannot pass the call on. */
static int check_own_block(const struct iccl_route_call *call)
{
    const int rank = call->link->rank;
    if (!call->send.blocks || !call->recv.blocks)
        return MPI_SUCCESS;
    const size_t sent = iccl_side_bytes(&call->send, rank);
    const size_t expected = iccl_side_bytes(&call->recv, rank);
    if (sent == expected)
        return MPI_SUCCESS;
    iccl_log(
        ICCL_LOG_ERROR,
        "in a collective, rank %d sends itself %zu bytes but expects %zu; MPI requires them to "
        "be equal",
        rank, sent, expected);
    return MPI_ERR_TRUNCATE;
}

/* By what all ranks know of the call's size. */
static bool may_be_large(const struct iccl_route_call *call)
{
    if (call->varies)
        return call->kind != ICCL_ROUTE_ALLGATHER || call->recv.bytes >= WORTH_A_CODEC;
    const size_t block = iccl_side_bytes(call->send.blocks ? &call->send : &call->recv, 0);
    return block * (call->kind == ICCL_ROUTE_BCAST ? 1 : call->link->size) >= WORTH_A_CODEC;
}

/* A codec for floats applies only if every rank says that its data are such. */
static infinicclResult_t agree_on_type(struct iccl_route_call *call)
{
    uint8_t seen[infinicclNumTypes] = {0};
    seen[call->send.shape.unit] |= call->send.bytes > 0;
    seen[call->recv.shape.unit] |= call->recv.bytes > 0;
    ICCL_TRY(infinicclAllReduce(seen, seen, sizeof seen, infinicclUInt8, infinicclMax, call->comm,
                                NULL));
    if (!seen[infinicclUInt8] && seen[infinicclFloat32] != seen[infinicclFloat64])
        call->type = seen[infinicclFloat32] ? infinicclFloat32 : infinicclFloat64;
    return infinicclSuccess;
}

static int open_sides(struct iccl_route_call *call)
{
    const size_t unit = iccl_type_size(call->type);
    const bool pairwise = call->kind == ICCL_ROUTE_ALLTOALL && call->varies;
    /* In place, AllToAllV would overwrite blocks that it has yet to send. */
    if (pairwise && call->send.user == call->recv.user)
        call->send.shape.plain = false;
    int error = iccl_side_open(&call->send, unit, pairwise);
    return error ? error : iccl_side_open(&call->recv, unit, pairwise);
}

static int open_bytes(struct iccl_route_call *call)
{
    call->type = infinicclUInt8;
    return open_sides(call);
}

static int open_move(struct iccl_route_call *call)
{
    int error = check_own_block(call);
    call->type = infinicclUInt8;
    if (!error && ICCL_UNLIKELY(iccl_links.codec_moves) && call->blocking && may_be_large(call))
        error = iccl_route_code(agree_on_type(call));
    /* A root adopts what a lossy codec makes of its data, but in MPI its buffer is only input. */
    if (!error && call->kind == ICCL_ROUTE_BCAST && call->type != infinicclUInt8 &&
        iccl_links.approximates_moves && call->send.bytes &&
        !(call->spare = malloc(call->send.bytes)))
        error = MPI_ERR_NO_MEM;
    return error ? error : open_sides(call);
}

static infinicclResult_t transfer(const struct iccl_route_call *call, bool sends, char *data,
                                  size_t length, int peer)
{
    return sends ? infinicclSend(data, length, call->type, peer, call->comm, NULL)
                 : infinicclRecv(data, length, call->type, peer, call->comm, NULL);
}

/* Messages, since GatherV and ScatterV need all counts on every rank, and only the root has them.
 */
static infinicclResult_t run_rooted_varying(const struct iccl_route_call *call)
{
    const bool gathers = call->kind == ICCL_ROUTE_GATHER;
    const struct iccl_route_side *all = gathers ? &call->recv : &call->send;
    const struct iccl_route_side *own = gathers ? &call->send : &call->recv;
    infinicclGroupStart();
    infinicclResult_t result = infinicclSuccess;
    if (own->blocks)
        result = transfer(call, gathers, own->data, own->length, call->root);
    for (int peer = 0; peer < all->blocks && result == infinicclSuccess; peer++)
        if (peer != call->root || own->blocks)
            result = transfer(call, !gathers, iccl_side_block(all, peer), all->lengths[peer], peer);
    if (result == infinicclSuccess && !iccl_links.defers)
        result = infinicclBarrier(call->comm, NULL);
    const infinicclResult_t ended = infinicclGroupEnd();
    return result == infinicclSuccess ? ended : result;
}

static infinicclResult_t run(const struct iccl_route_call *call)
{
    const struct iccl_route_side *send = &call->send, *recv = &call->recv;
    char *from = send->data, *to = recv->data;
    if (call->in_place && call->kind == ICCL_ROUTE_SCATTER)
        to = iccl_side_block(send, call->link->rank);
    else if (call->in_place)
        from = call->kind == ICCL_ROUTE_ALLTOALL ? to : iccl_side_block(recv, call->link->rank);
    const size_t length = send->blocks ? send->length : recv->length;
    infinicclComm_t comm = call->comm;
    switch (call->kind) {
    case ICCL_ROUTE_BARRIER:
        return infinicclBarrier(comm, NULL);
    case ICCL_ROUTE_BCAST:
        if (send->blocks)
            to = call->spare ? call->spare : from;
        return infinicclBroadcast(from, to, length, call->type, call->root, comm, NULL);
    case ICCL_ROUTE_ALLGATHER:
        return call->varies ? infinicclAllGatherV(from, to, recv->lengths, recv->offsets,
                                                  call->type, comm, NULL)
                            : infinicclAllGather(from, to, length, call->type, comm, NULL);
    case ICCL_ROUTE_ALLTOALL:
        return call->varies
                   ? infinicclAllToAllV(from, send->lengths, send->offsets, to, recv->lengths,
                                        recv->offsets, call->type, comm, NULL)
                   : infinicclAllToAll(from, to, length, call->type, comm, NULL);
    default:
        if (call->varies)
            return run_rooted_varying(call);
        return (call->kind == ICCL_ROUTE_GATHER ? infinicclGather : infinicclScatter)(
            from, to, length, call->type, call->root, comm, NULL);
    }
}

static int pack(const struct iccl_route_call *call)
{
    const int rank = call->link->rank;
    if (!call->in_place || call->kind == ICCL_ROUTE_SCATTER)
        return iccl_side_pack(&call->send, 0, call->send.blocks);
    return call->kind == ICCL_ROUTE_ALLTOALL ? iccl_side_pack(&call->recv, 0, call->recv.blocks)
                                             : iccl_side_pack(&call->recv, rank, rank + 1);
}

static int start(struct iccl_route_call *call)
{
    int error = call->send.copy || call->recv.copy ? pack(call) : MPI_SUCCESS;
    return error ? error : iccl_route_code(run(call));
}

static int finish(struct iccl_route_call *call)
{
    return call->recv.copy ? iccl_side_unpack(&call->recv) : MPI_SUCCESS;
}

static void close_move(struct iccl_route_call *call)
{
    iccl_side_close(&call->send);
    iccl_side_close(&call->recv);
    if (call->spare)
        free(call->spare);
}

const struct iccl_route_method iccl_route_move = {open_move, start, finish, close_move};
const struct iccl_route_method iccl_route_move_bytes = {open_bytes, start, finish, close_move};
