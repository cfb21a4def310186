/* The collectives that only move data. They travel as bytes, unless a codec needs to know more. */
#include <stdlib.h>

#include "common/util/log.h"
#include "common/util/types.h"
#include "tools/intercept/route/route.h"
#include "tools/intercept/route/side.h"

/* Below this, asking the ranks for their types would cost more than a codec could save. */
#define WORTH_A_CODEC (4 * ICCL_KIB)
#define UNSHARED SIZE_MAX

enum kind { BCAST, ALLGATHER, ALLTOALL, GATHER, SCATTER };

struct move {
    enum kind kind;
    bool varies, in_place;
    int root;
    struct iccl_route_link *link;
    struct iccl_route_side send, recv; /* in place, one is unused */
    infinicclDataType_t type;
};

static infinicclResult_t fail_size(const struct iccl_route_link *link, size_t own, size_t roots)
{
    iccl_log(
        ICCL_LOG_ERROR,
        "the calls do not match: in MPI_Gatherv or MPI_Scatterv, rank %d passes %zu bytes, but "
        "the root counts %zu for it; make them equal",
        link->rank, own, roots);
    return infinicclInvalidUsage;
}

/* Only the root has the counts in MPI, and every rank needs them here. */
static infinicclResult_t share_lengths(const struct move *move, const struct iccl_route_side *all,
                                       size_t **spare, const size_t **lengths)
{
    const struct iccl_route_link *link = move->link;
    size_t *shared = all->lengths ? all->lengths : (*spare = calloc(link->size, sizeof **spare));
    *lengths = shared;
    return infinicclBcast(shared, link->size * sizeof *shared, infinicclUInt8, move->root,
                          link->comm, NULL);
}

static infinicclResult_t run_rooted_varying(const struct move *move, const void *from, void *to)
{
    const struct iccl_route_side *all = move->kind == GATHER ? &move->recv : &move->send;
    const struct iccl_route_side *own = move->kind == GATHER ? &move->send : &move->recv;
    const struct iccl_route_link *link = move->link;
    size_t *spare = NULL;
    const size_t *lengths;
    infinicclResult_t result = share_lengths(move, all, &spare, &lengths);
    if (result == infinicclSuccess && own->blocks && own->length != lengths[link->rank])
        result = fail_size(link, own->bytes, lengths[link->rank] * own->unit);
    if (result == infinicclSuccess)
        result = (move->kind == GATHER ? infinicclGatherV : infinicclScatterV)(
            from, to, lengths, all->offsets, move->type, move->root, link->comm, NULL);
    free(spare);
    return result;
}

static infinicclResult_t run(const struct move *move)
{
    const struct iccl_route_side *send = &move->send, *recv = &move->recv;
    const char *from = send->data;
    char *to = recv->data;
    if (move->in_place && move->kind == SCATTER)
        to = iccl_side_block(send, move->link->rank);
    else if (move->in_place)
        from = move->kind == ALLTOALL ? to : iccl_side_block(recv, move->link->rank);
    size_t length = send->blocks ? send->length : recv->length;
    infinicclComm_t comm = move->link->comm;
    if (move->varies && (move->kind == GATHER || move->kind == SCATTER))
        return run_rooted_varying(move, from, to);
    switch (move->kind) {
    case BCAST:
        return infinicclBcast(send->blocks ? send->data : to, length, move->type, move->root, comm,
                              NULL);
    case ALLGATHER:
        return move->varies ? infinicclAllGatherV(from, to, recv->lengths, recv->offsets,
                                                  move->type, comm, NULL)
                            : infinicclAllGather(from, to, length, move->type, comm, NULL);
    case ALLTOALL:
        return move->varies
                   ? infinicclAllToAllV(from, send->lengths, send->offsets, to, recv->lengths,
                                        recv->offsets, move->type, comm, NULL)
                   : infinicclAllToAll(from, to, length, move->type, comm, NULL);
    case GATHER:
        return infinicclGather(from, to, length, move->type, move->root, comm, NULL);
    default:
        return infinicclScatter(from, to, length, move->type, move->root, comm, NULL);
    }
}

/* A codec for floats applies only if every rank says that its data are such. */
static infinicclResult_t agree_on_type(struct move *move)
{
    uint8_t seen[infinicclNumTypes] = {0};
    seen[move->send.shape.unit] |= move->send.bytes > 0;
    seen[move->recv.shape.unit] |= move->recv.bytes > 0;
    ICCL_TRY(infinicclAllReduce(seen, seen, sizeof seen, infinicclUInt8, infinicclMax,
                                move->link->comm, NULL));
    if (!seen[infinicclUInt8] && seen[infinicclFloat32] != seen[infinicclFloat64])
        move->type = seen[infinicclFloat32] ? infinicclFloat32 : infinicclFloat64;
    return infinicclSuccess;
}

static int prepare(struct move *move)
{
    const struct iccl_route_link *link = move->link;
    size_t unit = iccl_type_size(move->type);
    int error = iccl_side_open(&move->send, unit);
    if (!error)
        error = iccl_side_open(&move->recv, unit);
    if (error || !(move->send.copy || move->recv.copy))
        return error;
    if (!move->in_place || move->kind == SCATTER)
        return iccl_side_pack(&move->send, link, 0, move->send.blocks);
    return move->kind == ALLTOALL ? iccl_side_pack(&move->recv, link, 0, link->size)
                                  : iccl_side_pack(&move->recv, link, link->rank, link->rank + 1);
}

static size_t block_bytes(const struct iccl_route_side *side, int block)
{
    return (side->varies ? side->counts[block] : side->count) * side->shape.size;
}

/* MPI may overlook this mistake, but only this rank sees it, so it cannot pass the call on. */
static int check_own_block(const struct move *move)
{
    int rank = move->link->rank;
    if (!move->send.blocks || !move->recv.blocks ||
        block_bytes(&move->send, rank) == block_bytes(&move->recv, rank))
        return MPI_SUCCESS;
    iccl_log(
        ICCL_LOG_ERROR,
        "in a collective, rank %d sends itself %zu bytes but expects %zu; MPI requires them to "
        "be equal",
        rank, block_bytes(&move->send, rank), block_bytes(&move->recv, rank));
    return MPI_ERR_TRUNCATE;
}

static size_t shared_bytes(const struct move *move)
{
    if (move->varies)
        return move->kind == ALLGATHER ? move->recv.bytes : UNSHARED;
    size_t block = block_bytes(move->send.blocks ? &move->send : &move->recv, 0);
    return move->kind == BCAST ? block : block * move->link->size;
}

static int route(struct move *move)
{
    struct iccl_route_link *link = move->link;
    if ((unsigned)move->root >= (unsigned)link->size || !iccl_side_study(&move->send) ||
        !iccl_side_study(&move->recv))
        return ICCL_PASS;
    size_t bytes = shared_bytes(move);
    if (!iccl_link_enter(link, bytes == UNSHARED ? 0 : bytes))
        return ICCL_PASS;
    int error = check_own_block(move);
    if (error)
        return iccl_link_fail(link, error);
    move->type = infinicclUInt8;
    if (link->compresses && bytes >= WORTH_A_CODEC && agree_on_type(move) != infinicclSuccess)
        return iccl_link_fail(link, MPI_ERR_OTHER);
    /* In place, AllToAllV would overwrite blocks that it has yet to send. */
    if (move->kind == ALLTOALL && move->varies && move->send.user == move->recv.user)
        move->send.shape.plain = false;
    error = prepare(move);
    error = error ? iccl_link_fail(link, error) : iccl_link_leave(link, run(move));
    if (!error && move->recv.copy && (error = iccl_side_unpack(&move->recv, link)))
        iccl_link_fail(link, error);
    iccl_side_close(&move->send);
    iccl_side_close(&move->recv);
    return error;
}

/* Declares `move` and `link`, or passes the call on. */
#define BEGIN(...)                                       \
    struct iccl_route_link *link = iccl_link_find(comm); \
    if (!link)                                           \
        return ICCL_PASS;                                \
    struct move move = {.link = link, .kind = __VA_ARGS__}

static void describe(struct iccl_route_side *side, const void *buffer, int blocks, int count,
                     MPI_Datatype type)
{
    side->user = buffer;
    side->type = type;
    side->blocks = blocks;
    side->count = count;
}

static void describe_varying(struct iccl_route_side *side, const void *buffer, int blocks,
                             const int *counts, const int *displacements, MPI_Datatype type)
{
    describe(side, buffer, blocks, 0, type);
    side->varies = true;
    side->counts = counts;
    side->displacements = displacements;
}

/* The buffer that MPI_IN_PLACE may stand for, on a rank where `allowed`. */
static void describe_own(struct move *move, struct iccl_route_side *side, bool allowed,
                         const void *buffer, int blocks, int count, MPI_Datatype type)
{
    move->in_place = allowed && ICCL_IN_PLACE(buffer);
    if (!move->in_place)
        describe(side, buffer, blocks, count, type);
}

int iccl_route_Barrier(MPI_Comm comm)
{
    struct iccl_route_link *link = iccl_link_find(comm);
    if (!link || !iccl_link_enter(link, 0))
        return ICCL_PASS;
    return iccl_link_leave(link, infinicclBarrier(link->comm, NULL));
}

int iccl_route_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    BEGIN(BCAST, .root = root);
    describe(link->rank == root ? &move.send : &move.recv, buffer, 1, count, type);
    return route(&move);
}

int iccl_route_Allgather(const void *send, int send_count, MPI_Datatype send_type, void *recv,
                         int recv_count, MPI_Datatype recv_type, MPI_Comm comm)
{
    BEGIN(ALLGATHER);
    describe_own(&move, &move.send, true, send, 1, send_count, send_type);
    describe(&move.recv, recv, link->size, recv_count, recv_type);
    return route(&move);
}

int iccl_route_Allgatherv(const void *send, int send_count, MPI_Datatype send_type, void *recv,
                          const int counts[], const int displacements[], MPI_Datatype recv_type,
                          MPI_Comm comm)
{
    BEGIN(ALLGATHER, .varies = true);
    describe_own(&move, &move.send, true, send, 1, send_count, send_type);
    describe_varying(&move.recv, recv, link->size, counts, displacements, recv_type);
    return route(&move);
}

int iccl_route_Alltoall(const void *send, int send_count, MPI_Datatype send_type, void *recv,
                        int recv_count, MPI_Datatype recv_type, MPI_Comm comm)
{
    BEGIN(ALLTOALL);
    describe_own(&move, &move.send, true, send, link->size, send_count, send_type);
    describe(&move.recv, recv, link->size, recv_count, recv_type);
    return route(&move);
}

int iccl_route_Alltoallv(const void *send, const int send_counts[], const int send_displacements[],
                         MPI_Datatype send_type, void *recv, const int recv_counts[],
                         const int recv_displacements[], MPI_Datatype recv_type, MPI_Comm comm)
{
    BEGIN(ALLTOALL, .varies = true);
    describe_varying(&move.recv, recv, link->size, recv_counts, recv_displacements, recv_type);
    if (ICCL_IN_PLACE(send))
        move.send = move.recv;
    else
        describe_varying(&move.send, send, link->size, send_counts, send_displacements, send_type);
    return route(&move);
}

int iccl_route_Gather(const void *send, int send_count, MPI_Datatype send_type, void *recv,
                      int recv_count, MPI_Datatype recv_type, int root, MPI_Comm comm)
{
    BEGIN(GATHER, .root = root);
    describe_own(&move, &move.send, link->rank == root, send, 1, send_count, send_type);
    if (link->rank == root)
        describe(&move.recv, recv, link->size, recv_count, recv_type);
    return route(&move);
}

int iccl_route_Gatherv(const void *send, int send_count, MPI_Datatype send_type, void *recv,
                       const int counts[], const int displacements[], MPI_Datatype recv_type,
                       int root, MPI_Comm comm)
{
    BEGIN(GATHER, .varies = true, .root = root);
    describe_own(&move, &move.send, link->rank == root, send, 1, send_count, send_type);
    if (link->rank == root)
        describe_varying(&move.recv, recv, link->size, counts, displacements, recv_type);
    return route(&move);
}

int iccl_route_Scatter(const void *send, int send_count, MPI_Datatype send_type, void *recv,
                       int recv_count, MPI_Datatype recv_type, int root, MPI_Comm comm)
{
    BEGIN(SCATTER, .root = root);
    describe_own(&move, &move.recv, link->rank == root, recv, 1, recv_count, recv_type);
    if (link->rank == root)
        describe(&move.send, send, link->size, send_count, send_type);
    return route(&move);
}

int iccl_route_Scatterv(const void *send, const int counts[], const int displacements[],
                        MPI_Datatype send_type, void *recv, int recv_count, MPI_Datatype recv_type,
                        int root, MPI_Comm comm)
{
    BEGIN(SCATTER, .varies = true, .root = root);
    describe_own(&move, &move.recv, link->rank == root, recv, 1, recv_count, recv_type);
    if (link->rank == root)
        describe_varying(&move.send, send, link->size, counts, displacements, send_type);
    return route(&move);
}
