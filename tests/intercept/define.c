#include "tests/intercept/call.h"

struct block {
    char *at;
    int count;
    MPI_Datatype type;
};

/* An `index` of -1 is a buffer's only block. */
static struct block block_of(const struct call *call, const struct view *view, char *buffer,
                             int index)
{
    MPI_Aint lower, extent;
    MPI_Type_get_extent(view->type, &lower, &extent);
    if (index < 0)
        return (struct block){buffer, view->count, view->type};
    if (call->kind == ALLTOALLW)
        return (struct block){buffer + view->places[index], view->counts[index],
                              view->types[index]};
    if (call->kind == ALLGATHERV || call->kind == ALLTOALLV || call->kind == GATHERV ||
        call->kind == SCATTERV || call->kind == REDUCE_SCATTER)
        return (struct block){buffer + view->places[index] * extent, view->counts[index],
                              view->type};
    return (struct block){buffer + extent * index * view->count, view->count, view->type};
}

static bool flows(const struct call *call, int from, int to)
{
    if (from == to && call->kind < ALLREDUCE && (call->in_place || call->kind == BCAST))
        return false;
    if (call->kind == BCAST || call->kind == SCATTER || call->kind == SCATTERV)
        return from == call->root;
    if (call->kind == SCAN || call->kind == EXSCAN)
        return from + (call->kind == EXSCAN) <= to;
    return to == call->root ||
           (call->kind != GATHER && call->kind != GATHERV && call->kind != REDUCE);
}

static struct block outgoing(const struct call *call, char *send, char *before, int peer)
{
    bool scatters = call->kind == SCATTER || call->kind == SCATTERV;
    bool rooted = call->kind == GATHER || call->kind == GATHERV || call->kind == REDUCE;
    bool each = scatters || call->kind == ALLTOALL || call->kind == ALLTOALLV ||
                call->kind == ALLTOALLW || call->kind >= REDUCE_SCATTER;
    if (call->kind == BCAST)
        return block_of(call, &call->recv, before, -1);
    if (!call->in_place || scatters || (rooted && call->rank != call->root))
        return block_of(call, &call->send, send, each ? peer : -1);
    return block_of(call, &call->recv, before,
                    each                     ? peer
                    : call->kind < ALLREDUCE ? call->rank
                                             : -1);
}

void define(const struct call *call, char *send, char *before, char *recv, char *spare)
{
    bool reduces = call->kind >= ALLREDUCE;
    bool single = call->kind == BCAST || call->kind == SCATTER || call->kind == SCATTERV || reduces;
    int index = call->kind == REDUCE_SCATTER ? call->rank : -1;
    for (int shift = 0; shift < call->size; shift++) {
        int to = (call->rank + shift) % call->size,
            from = (call->rank - shift + call->size) % call->size;
        struct block out = outgoing(call, send, before, to);
        struct block in = block_of(call, &call->recv, recv, single ? index : from);
        in.at = reduces ? spare + from * call->bytes : in.at;
        MPI_Sendrecv(out.at, out.count, out.type, flows(call, call->rank, to) ? to : MPI_PROC_NULL,
                     0, in.at, in.count, in.type,
                     flows(call, from, call->rank) ? from : MPI_PROC_NULL, 0, call->comm,
                     MPI_STATUS_IGNORE);
    }
    if (!reduces || !flows(call, 0, call->rank))
        return;
    const struct block result = block_of(call, &call->recv, recv, index);
    for (int from = 1; from < call->size && flows(call, from, call->rank); from++) {
        MPI_Reduce_local(spare, spare + call->bytes, result.count, result.type, call->op);
        spare += call->bytes;
    }
    MPI_Sendrecv(spare, result.count, result.type, call->rank, 0, recv, result.count, result.type,
                 call->rank, 0, call->comm, MPI_STATUS_IGNORE);
}
