/* The reductions. MPI has all ranks pass the same type and op here, so each can decide alone. */
#include <stdlib.h>

#include "tools/intercept/route/route.h"
#include "tools/intercept/route/types.h"

struct reduction {
    struct iccl_route_link *link;
    const struct iccl_named_type *type;
    infinicclRedOp_t op;
};

static bool translate(MPI_Datatype type, MPI_Op op, MPI_Comm comm, struct reduction *out)
{
    out->op = op == MPI_SUM    ? infinicclSum
              : op == MPI_MAX  ? infinicclMax
              : op == MPI_MIN  ? infinicclMin
              : op == MPI_PROD ? infinicclProd
                               : infinicclNumOps;
    if (out->op == infinicclNumOps || !(out->type = iccl_type_find(type)))
        return false;
    /* Complex numbers add part by part. */
    bool served = out->type->parts == 1 || (out->type->parts == 2 && out->op == infinicclSum);
    return served && (out->link = iccl_link_find(comm));
}

static bool is_buffer(const void *buffer, size_t count)
{
    return !ICCL_IN_PLACE(buffer) && (buffer || !count);
}

int iccl_route_Allreduce(const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op,
                         MPI_Comm comm)
{
    struct reduction r;
    const void *from = ICCL_IN_PLACE(send) ? recv : send;
    if (count < 0 || !is_buffer(from, count) || !is_buffer(recv, count) ||
        !translate(type, op, comm, &r) || !iccl_link_enter(r.link, (size_t)count * r.type->size))
        return ICCL_PASS;
    return iccl_link_leave(r.link, infinicclAllReduce(from, recv, (size_t)count * r.type->parts,
                                                      r.type->ours, r.op, r.link->comm, NULL));
}

int iccl_route_Reduce(const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op,
                      int root, MPI_Comm comm)
{
    struct reduction r;
    if (count < 0 || !translate(type, op, comm, &r) || (unsigned)root >= (unsigned)r.link->size)
        return ICCL_PASS;
    bool is_root = r.link->rank == root;
    const void *from = is_root && ICCL_IN_PLACE(send) ? recv : send;
    if (!is_buffer(from, count) || (is_root && !is_buffer(recv, count)) ||
        !iccl_link_enter(r.link, (size_t)count * r.type->size))
        return ICCL_PASS;
    return iccl_link_leave(r.link, infinicclReduce(from, is_root ? recv : NULL,
                                                   (size_t)count * r.type->parts, r.type->ours,
                                                   r.op, root, r.link->comm, NULL));
}

static infinicclResult_t scatter_varying(const struct reduction *r, const void *from, void *to,
                                         const int *counts)
{
    size_t *lengths = calloc(r->link->size, sizeof *lengths);
    for (int i = 0; lengths && i < r->link->size; i++)
        lengths[i] = (size_t)counts[i] * r->type->parts;
    infinicclResult_t result =
        infinicclReduceScatterV(from, to, lengths, r->type->ours, r->op, r->link->comm, NULL);
    free(lengths);
    return result;
}

/* `counts` is NULL if all ranks get `own`. In place, MPI wants the result at the buffer's start. */
static int reduce_scatter(const struct reduction *r, const void *send, void *recv,
                          const int *counts, size_t own, size_t total)
{
    bool in_place = ICCL_IN_PLACE(send);
    const void *from = in_place ? recv : send;
    if (!is_buffer(from, total) || !is_buffer(recv, own) ||
        !iccl_link_enter(r->link, total * r->type->size))
        return ICCL_PASS;
    size_t bytes = own * r->type->size;
    void *spare = NULL;
    if (in_place && bytes && !(spare = malloc(bytes)))
        return iccl_link_fail(r->link, MPI_ERR_NO_MEM);
    void *to = in_place ? spare : recv;
    infinicclResult_t result =
        counts ? scatter_varying(r, from, to, counts)
               : infinicclReduceScatter(from, to, own * r->type->parts, r->type->ours, r->op,
                                        r->link->comm, NULL);
    if (spare && result == infinicclSuccess && r->link->on_device)
        result = infinicclStreamSynchronize(NULL);
    if (spare && result == infinicclSuccess)
        result = infinicclMemcpy(recv, spare, bytes);
    free(spare);
    return iccl_link_leave(r->link, result);
}

int iccl_route_Reduce_scatter_block(const void *send, void *recv, int count, MPI_Datatype type,
                                    MPI_Op op, MPI_Comm comm)
{
    struct reduction r;
    if (count < 0 || !translate(type, op, comm, &r))
        return ICCL_PASS;
    return reduce_scatter(&r, send, recv, NULL, count, (size_t)count * r.link->size);
}

int iccl_route_Reduce_scatter(const void *send, void *recv, const int counts[], MPI_Datatype type,
                              MPI_Op op, MPI_Comm comm)
{
    struct reduction r;
    if (!counts || !translate(type, op, comm, &r))
        return ICCL_PASS;
    size_t total = 0;
    for (int i = 0; i < r.link->size; i++) {
        if (counts[i] < 0)
            return ICCL_PASS;
        total += counts[i];
    }
    return reduce_scatter(&r, send, recv, counts, counts[r.link->rank], total);
}
