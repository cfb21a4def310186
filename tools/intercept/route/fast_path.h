/*
 * The commonest calls in a straight line: blocking, on host memory, with one predefined type and
 * no codec for it to choose. A method's steps would add half to a small call's time. This makes the
 * very call of libinfiniccl that the method would, so ranks need not agree on taking it.
 */
#ifndef ICCL_ROUTE_FAST_PATH_H
#define ICCL_ROUTE_FAST_PATH_H

#include "tools/intercept/route/call.h"

#define ICCL_ALWAYS_INLINE static inline __attribute__((always_inline))

ICCL_ALWAYS_INLINE bool iccl_side_is_like(const struct iccl_route_side *side,
                                          const struct iccl_route_side *model)
{
    return !side->blocks || (side->type == model->type && side->count == model->count &&
                             side->user && !ICCL_IN_PLACE(side->user));
}

/* The type of both sides, if the call may take the fast path; else NULL. */
ICCL_ALWAYS_INLINE const struct iccl_named_type *
iccl_fast_path_type(const struct iccl_route_call *call)
{
    const struct iccl_route_side *model = call->send.blocks ? &call->send : &call->recv;
    const bool reduces = call->kind >= ICCL_ROUTE_ALLREDUCE;
    if (!call->blocking || call->varies || !call->link->comm || iccl_links.on_device ||
        (unsigned)call->root >= (unsigned)call->link->size ||
        (call->in_place && call->kind != ICCL_ROUTE_ALLREDUCE) || model->count <= 0 ||
        model->count > INT32_MAX || !iccl_side_is_like(&call->send, model) ||
        !iccl_side_is_like(&call->recv, model) ||
        (reduces ? call->op != MPI_SUM : iccl_links.codec_moves))
        return NULL;
    const struct iccl_named_type *type = iccl_type_find(model->type);
    return type && type->parts && (!reduces || type->group & ICCL_TYPE_NUMBERS) ? type : NULL;
}

/* Returns whether it has run the call, and then sets MPI's code. */
ICCL_ALWAYS_INLINE bool iccl_fast_path(const struct iccl_route_call *call, int *error)
{
    const enum iccl_route_kind kind = call->kind;
    const struct iccl_named_type *type;
    if (kind == ICCL_ROUTE_BARRIER || kind == ICCL_ROUTE_GATHER || kind == ICCL_ROUTE_SCATTER ||
        kind >= ICCL_ROUTE_SCAN || !(type = iccl_fast_path_type(call)))
        return false;
    const void *from = call->send.user;
    void *to = (void *)call->recv.user;
    const size_t count = call->send.blocks ? call->send.count : call->recv.count;
    const size_t bytes = count * type->shape.size, parts = count * type->parts;
    infinicclComm_t comm = call->link->comm;
    infinicclResult_t result;
    iccl_link_enter(call->link);
    if (kind == ICCL_ROUTE_BCAST)
        result =
            infinicclBcast(from ? (void *)from : to, bytes, infinicclUInt8, call->root, comm, NULL);
    else if (kind == ICCL_ROUTE_ALLGATHER)
        result = infinicclAllGather(from, to, bytes, infinicclUInt8, comm, NULL);
    else if (kind == ICCL_ROUTE_ALLTOALL)
        result = infinicclAllToAll(from, to, bytes, infinicclUInt8, comm, NULL);
    else if (kind == ICCL_ROUTE_ALLREDUCE)
        result = infinicclAllReduce(from, to, parts, type->ours, infinicclSum, comm, NULL);
    else if (kind == ICCL_ROUTE_REDUCE)
        result = infinicclReduce(from, to, parts, type->ours, infinicclSum, call->root, comm, NULL);
    else
        result = infinicclReduceScatter(from, to, parts, type->ours, infinicclSum, comm, NULL);
    *error = iccl_link_leave(call->link, iccl_route_code(result));
    return true;
}

#endif
