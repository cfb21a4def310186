#include "tools/intercept/route/reduce.h"

#include <stdlib.h>
#include <string.h>

#include "common/util/macros.h"
#include "common/util/types.h"
#include "tools/intercept/route/fold.h"

#define NO_OP infinicclNumOps

enum {
    ORDERED = ICCL_TYPE_INTEGERS | ICCL_TYPE_REAL,
    TRUTHS = ICCL_TYPE_C_INTEGER | ICCL_TYPE_LOGICAL,
    BITS = ICCL_TYPE_INTEGERS | ICCL_TYPE_BYTE
};

/* A logical op is the bitwise one, of zeros and ones. */
static const struct named_op {
    MPI_Op mpi;
    unsigned groups; /* of the types that it takes */
    infinicclRedOp_t ours;
} named_ops[] = {
    {MPI_SUM, ICCL_TYPE_NUMBERS, infinicclSum},
    {MPI_MAX, ORDERED, infinicclMax},
    {MPI_MIN, ORDERED, infinicclMin},
    {MPI_PROD, ICCL_TYPE_NUMBERS, infinicclProd},
    {MPI_LAND, TRUTHS, infinicclBitAnd},
    {MPI_LOR, TRUTHS, infinicclBitOr},
    {MPI_LXOR, TRUTHS, infinicclBitXor},
    {MPI_BAND, BITS, infinicclBitAnd},
    {MPI_BOR, BITS, infinicclBitOr},
    {MPI_BXOR, BITS, infinicclBitXor},
    {MPI_MAXLOC, ICCL_TYPE_PAIR, NO_OP},
    {MPI_MINLOC, ICCL_TYPE_PAIR, NO_OP},
    {MPI_REPLACE, 0, NO_OP},
    {MPI_NO_OP, 0, NO_OP},
    {MPI_OP_NULL, 0, NO_OP},
    {0, 0, NO_OP},
};

static bool is_logical(MPI_Op op)
{
    return op == MPI_LAND || op == MPI_LOR || op == MPI_LXOR;
}

/* In place, MPI wants a ReduceScatter's result at the buffer's start. */
static bool moves_result(const struct iccl_route_call *call)
{
    return call->kind == ICCL_ROUTE_REDUCE_SCATTER && call->in_place && !is_logical(call->op) &&
           (call->link->rank || call->varies);
}

static int open_reduction(struct iccl_route_call *call)
{
    const size_t bytes = is_logical(call->op) ? call->send.bytes
                         : moves_result(call) ? call->recv.bytes
                                              : 0;
    if (bytes && !(call->spare = malloc(bytes)))
        return MPI_ERR_NO_MEM;
    return iccl_side_open(&call->send, iccl_type_size(call->type), false);
}

static infinicclResult_t copy_as_truths(const struct iccl_route_call *call)
{
    const size_t size = iccl_type_size(call->type), count = call->send.bytes / size;
    ICCL_TRY(iccl_link_copy(call->spare, call->send.user, call->send.bytes));
#define AS_TRUTHS(T)                                        \
    for (size_t i = 0; size == sizeof(T) && i < count; i++) \
    ((T *)call->spare)[i] = ((T *)call->spare)[i] != 0
    AS_TRUTHS(uint8_t);
    AS_TRUTHS(uint16_t);
    AS_TRUTHS(uint32_t);
    AS_TRUTHS(uint64_t);
    return infinicclSuccess;
}

static infinicclResult_t reduce(const struct iccl_route_call *call)
{
    const struct iccl_route_side *send = &call->send;
    const void *from = send->user;
    void *to = (void *)call->recv.user;
    if (ICCL_UNLIKELY(call->spare) && is_logical(call->op)) {
        ICCL_TRY(copy_as_truths(call));
        from = call->spare;
    } else if (ICCL_UNLIKELY(call->spare)) {
        to = call->spare;
    }
    if (call->kind == ICCL_ROUTE_ALLREDUCE)
        return infinicclAllReduce(from, to, send->length, call->type, call->library_op, call->comm,
                                  NULL);
    if (call->kind == ICCL_ROUTE_REDUCE)
        return infinicclReduce(from, to, send->length, call->type, call->library_op, call->root,
                               call->comm, NULL);
    return call->varies ? infinicclReduceScatterV(from, to, send->lengths, call->type,
                                                  call->library_op, call->comm, NULL)
                        : infinicclReduceScatter(from, to, send->length, call->type,
                                                 call->library_op, call->comm, NULL);
}

static int start(struct iccl_route_call *call)
{
    return iccl_route_code(reduce(call));
}

static int finish(struct iccl_route_call *call)
{
    if (!call->spare || !moves_result(call))
        return MPI_SUCCESS;
    return iccl_route_code(iccl_link_copy((void *)call->recv.user, call->spare, call->recv.bytes));
}

static void close_reduction(struct iccl_route_call *call)
{
    iccl_side_close(&call->send);
    if (call->spare)
        free(call->spare);
}

const char *iccl_reduction_choose(struct iccl_route_call *call)
{
    static const struct iccl_route_method method = {open_reduction, start, finish, close_reduction};
    const struct named_op *op = named_ops, *end = named_ops + ICCL_LENGTH(named_ops);
    while (op < end && op->mpi != call->op)
        op++;
    if (op == end)
        return iccl_type_is_null(call->send.type) ? ICCL_ROUTE_INVALID : iccl_fold_choose(call);
    const struct iccl_named_type *type = iccl_type_find(call->send.type);
    if (!type || !(op->groups & type->group))
        return "predefined op on an unusual type";
    /* Complex numbers add part by part. */
    if (op->ours == NO_OP || call->kind >= ICCL_ROUTE_SCAN ||
        !(type->parts == 1 || (type->parts == 2 && op->ours == infinicclSum)))
        return iccl_fold_choose(call);
    call->type = type->ours;
    call->library_op = op->ours;
    call->method = &method;
    return NULL;
}
