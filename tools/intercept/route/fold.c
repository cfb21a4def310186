#include "tools/intercept/route/fold.h"

#include <limits.h>
#include <stddef.h>
#include <stdlib.h>

#include "common/util/macros.h"
#include "tools/intercept/route/move.h"

/* Of all ranks' operands together. */
#define SHARDS_FROM (256 * ICCL_KIB)
#define MOST_GATHERED (256 * ICCL_MIB)
/* Less than this is not worth a message between each pair of ranks. */
#define LEAST_SHARD 64

struct iccl_route_fold {
    struct iccl_route_call gather; /* its `recv` holds the operands, a block from each rank */
    bool sharded;
    MPI_Count counts[]; /* of the shards, and then a zero for each rank */
};

static bool is_scan(const struct iccl_route_call *call)
{
    return call->kind >= ICCL_ROUTE_SCAN;
}

static size_t gathered_bytes(const struct iccl_route_call *call)
{
    return call->kind == ICCL_ROUTE_REDUCE_SCATTER ? 0 : call->send.bytes * call->link->size;
}

static bool wants_shards(const struct iccl_route_call *call)
{
    const size_t bytes = gathered_bytes(call);
    return call->blocking &&
           (bytes > MOST_GATHERED ||
            (bytes > SHARDS_FROM && call->send.bytes / call->link->size >= LEAST_SHARD));
}

static struct iccl_route_call part_of(const struct iccl_route_call *call, enum iccl_route_kind kind,
                                      bool varies)
{
    return (struct iccl_route_call){.kind = kind,
                                    .root = call->root,
                                    .varies = varies,
                                    .link = call->link,
                                    .comm = call->comm,
                                    .method = &iccl_route_move_bytes};
}

static void cut_into_shards(const struct iccl_route_call *call, struct iccl_route_side *side,
                            const MPI_Count *counts)
{
    iccl_side_describe(side, side->user, call->link->size, 0, side->type);
    side->layout = ICCL_SIDE_PACKED;
    side->arrays = (struct iccl_side_arrays){.is_large = true, .counts = counts};
}

/* Room for `count` elements from each rank, which lie as the program's op expects them. */
static int make_room(struct iccl_route_call *call, struct iccl_route_side *side, MPI_Count count)
{
    const MPI_Aint alignment = _Alignof(max_align_t), extent = call->send.shape.extent;
    MPI_Count lower = 0, span = 0;
    iccl_side_describe(side, NULL, call->link->size, count, call->send.type);
    if (!count || !call->send.bytes)
        return MPI_SUCCESS;
    PMPI_Type_get_true_extent_x(side->type, &lower, &span);
    MPI_Aint first = 0;
    side->stride = count * extent;
    /* The data of a resized type may lie outside its extent, where the next block would. */
    if (lower < 0 || lower + span > extent) {
        const MPI_Aint last = (count - 1) * extent;
        first = (lower + (last < 0 ? last : 0)) & -alignment;
        side->stride =
            (MPI_Aint)iccl_round_up(lower + span + (last < 0 ? 0 : last) - first, alignment);
        side->layout = ICCL_SIDE_STRIDED;
    }
    if (!(call->spare = reallocarray(NULL, side->blocks, side->stride)))
        return MPI_ERR_NO_MEM;
    side->user = iccl_address(call->spare, -first);
    return MPI_SUCCESS;
}

static int open_fold(struct iccl_route_call *call)
{
    const int ranks = call->link->size, rank = call->link->rank;
    const bool sharded = wants_shards(call), scatters = call->kind == ICCL_ROUTE_REDUCE_SCATTER;
    struct iccl_route_fold *fold = call->fold =
        calloc(1, sizeof *fold + (sharded ? 2 * sizeof *fold->counts * ranks : 0));
    if (!fold)
        return MPI_ERR_NO_MEM;
    struct iccl_route_call *gather = &fold->gather;
    *gather = part_of(call,
                      sharded || scatters               ? ICCL_ROUTE_ALLTOALL
                      : call->kind == ICCL_ROUTE_REDUCE ? ICCL_ROUTE_GATHER
                                                        : ICCL_ROUTE_ALLGATHER,
                      sharded || call->varies);
    gather->send = call->send;
    fold->sharded = sharded;
    for (int i = 0; sharded && i < ranks; i++)
        fold->counts[i] = call->send.count / ranks + (i < call->send.count % ranks);
    if (sharded)
        cut_into_shards(call, &gather->send, fold->counts);
    if (gather->kind != ICCL_ROUTE_GATHER || rank == call->root) {
        int error = make_room(call, &gather->recv, iccl_side_count(&gather->send, rank));
        if (error)
            return error;
    }
    iccl_side_study(&gather->send);
    iccl_side_study(&gather->recv);
    return gather->method->open(gather);
}

static int start(struct iccl_route_call *call)
{
    struct iccl_route_call *gather = &call->fold->gather;
    return gather->method->start(gather);
}

static char *operand(const struct iccl_route_side *operands, int rank)
{
    return iccl_address(operands->user, rank * operands->stride);
}

/* Makes each operand up to the `last` the reduction of those so far. */
static int accumulate(const struct iccl_route_side *operands, MPI_Op op, int last)
{
    int error = MPI_SUCCESS;
    for (int rank = 1; rank <= last; rank++) {
        for (MPI_Count done = 0; done < operands->count && !error; done += INT_MAX) {
            const MPI_Aint offset = done * operands->shape.extent;
            error = PMPI_Reduce_local(iccl_address(operand(operands, rank - 1), offset),
                                      iccl_address(operand(operands, rank), offset),
                                      (int)iccl_min(operands->count - done, INT_MAX),
                                      operands->type, op);
        }
    }
    return error;
}

/* Whose operand has become the result for `rank`; -1 if it gets none. */
static int last_for(const struct iccl_route_call *call, int rank)
{
    return is_scan(call) ? rank - (call->kind == ICCL_ROUTE_EXSCAN) : call->link->size - 1;
}

/* Sends each rank this rank's shard of its result. */
static int spread(const struct iccl_route_call *call)
{
    const int ranks = call->link->size;
    const struct iccl_route_side *operands = &call->fold->gather.recv;
    struct iccl_route_call results =
        part_of(call,
                is_scan(call)                     ? ICCL_ROUTE_ALLTOALL
                : call->kind == ICCL_ROUTE_REDUCE ? ICCL_ROUTE_GATHER
                                                  : ICCL_ROUTE_ALLGATHER,
                true);
    results.recv = call->recv;
    if (call->recv.blocks || is_scan(call))
        cut_into_shards(call, &results.recv, call->fold->counts + (call->recv.blocks ? 0 : ranks));
    iccl_side_describe(&results.send, operand(operands, ranks - 1), 1, operands->count,
                       operands->type);
    MPI_Count *counts = NULL;
    if (is_scan(call)) {
        if (!(counts = calloc(ranks, sizeof *counts + sizeof(MPI_Aint) + sizeof(MPI_Datatype))))
            return MPI_ERR_NO_MEM;
        MPI_Aint *places = (MPI_Aint *)(counts + ranks);
        MPI_Datatype *types = (MPI_Datatype *)(places + ranks);
        for (int rank = 0; rank < ranks; rank++) {
            counts[rank] = last_for(call, rank) < 0 ? 0 : operands->count;
            places[rank] = last_for(call, rank) * operands->stride;
            types[rank] = operands->type;
        }
        iccl_side_describe(&results.send, operands->user, ranks, 0, MPI_DATATYPE_NULL);
        results.send.layout = ICCL_SIDE_TYPED;
        results.send.arrays = (struct iccl_side_arrays){true, counts, places, types};
    }
    iccl_side_study(&results.send);
    iccl_side_study(&results.recv);
    int error = iccl_route_run(&results);
    free(counts);
    return error;
}

static int deliver(const struct iccl_route_call *call, char *result)
{
    const struct iccl_route_side *recv = &call->recv;
    if (recv->shape.plain)
        return iccl_route_code(iccl_link_copy((void *)recv->user, result, recv->bytes));
    return iccl_type_copy((struct iccl_typed_data){result, recv->count, recv->type},
                          (struct iccl_typed_data){(char *)recv->user, recv->count, recv->type});
}

static int finish(struct iccl_route_call *call)
{
    struct iccl_route_call *gather = &call->fold->gather;
    const bool sharded = call->fold->sharded;
    const int last = last_for(call, sharded ? call->link->size - 1 : call->link->rank);
    int error = gather->method->finish(gather);
    if (!error && gather->recv.bytes)
        error = accumulate(&gather->recv, call->op, last);
    if (!error && sharded)
        return spread(call);
    return error || !call->recv.bytes ? error : deliver(call, operand(&gather->recv, last));
}

static void close_fold(struct iccl_route_call *call)
{
    if (call->fold)
        call->fold->gather.method->close(&call->fold->gather);
    free(call->fold);
    free(call->spare);
}

const char *iccl_fold_choose(struct iccl_route_call *call)
{
    static const struct iccl_route_method method = {open_fold, start, finish, close_fold};
    call->method = &method;
    /* A second round would stand still while the program is outside our calls. */
    return call->blocking || gathered_bytes(call) <= MOST_GATHERED
               ? NULL
               : "non-blocking scan or special op of over 256 MiB in all";
}
