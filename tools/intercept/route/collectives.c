/* From MPI's arguments to a call, and from there to its method. */
#include "tools/intercept/route/collectives.h"

#include "tools/intercept/route/fast_path.h"
#include "tools/intercept/route/move.h"
#include "tools/intercept/route/reduce.h"
#include "tools/intercept/route/request.h"

static int pass(struct iccl_route_entry *entry, const char *reason)
{
    entry->reason = reason;
    return ICCL_PASS;
}

static int route_by_method(struct iccl_route_entry *entry, struct iccl_route_call *call)
{
    struct iccl_route_link *link = call->link;
    if ((unsigned)call->root >= (unsigned)link->size || !iccl_side_study(&call->send) ||
        !iccl_side_study(&call->recv) || (!call->blocking && !entry->request))
        return pass(entry, ICCL_ROUTE_INVALID);
    if (!call->blocking && call->varies && iccl_links.edits_requests)
        return pass(entry, "non-blocking with arrays, beside Open MPI 5's Fortran bindings");
    const char *reason = NULL;
    if (call->kind < ICCL_ROUTE_ALLREDUCE)
        call->method = &iccl_route_move;
    else
        reason = iccl_reduction_choose(call);
    if (reason || (reason = iccl_link_ready(link, entry->form)))
        return pass(entry, reason);
    call->comm = link->comm;
    if (!call->blocking)
        return iccl_request_make_for(entry, call);
    iccl_link_enter(link);
    return iccl_link_leave(link, iccl_route_run(call));
}

ICCL_ALWAYS_INLINE int route(struct iccl_route_entry *entry, struct iccl_route_call *call)
{
    int error;
    return iccl_fast_path(call, &error) ? error : route_by_method(entry, call);
}

/* Field by field: to clear a whole call first would take a tenth of a small collective's time. */
static inline bool begin(struct iccl_route_entry *entry, struct iccl_route_call *call,
                         MPI_Comm comm, enum iccl_route_kind kind, int root)
{
    call->kind = kind;
    call->root = root;
    call->varies = call->in_place = false;
    call->blocking = entry->form == ICCL_MPI_BLOCKING;
    call->op = MPI_OP_NULL;
    call->spare = call->fold = NULL;
    iccl_side_describe(&call->send, NULL, 0, 0, MPI_DATATYPE_NULL);
    iccl_side_describe(&call->recv, NULL, 0, 0, MPI_DATATYPE_NULL);
    return (call->link = iccl_link_find(comm, &entry->reason));
}

/* Declares `call`, `ranks` and `is_root`, or passes the call on. */
#define BEGIN(kind, root)                                    \
    struct iccl_route_call call;                             \
    if (!begin(entry, &call, comm, ICCL_ROUTE_##kind, root)) \
        return ICCL_PASS;                                    \
    __attribute__((unused)) const int ranks = call.link->size, is_root = call.link->rank == (root)

#define COUNT(word) (entry->is_large ? (MPI_Count)(word) : (int)(word))

static void vary(const struct iccl_route_entry *entry, struct iccl_route_call *call,
                 struct iccl_route_side *side, const void *buffer, const void *counts,
                 const void *displacements, MPI_Datatype type)
{
    iccl_side_describe(side, buffer, call->link->size, 0, type);
    side->layout = ICCL_SIDE_PLACED;
    side->arrays = (struct iccl_side_arrays){entry->is_large, counts, displacements, NULL};
}

/* The buffer that MPI_IN_PLACE may stand for, on a rank where `allowed`. */
static inline void describe_own(struct iccl_route_call *call, struct iccl_route_side *side,
                                bool allowed, const void *buffer, int blocks, MPI_Count count,
                                MPI_Datatype type)
{
    call->in_place = allowed && ICCL_IN_PLACE(buffer);
    if (!call->in_place)
        iccl_side_describe(side, buffer, blocks, count, type);
}

int iccl_route_Barrier(struct iccl_route_entry *entry, MPI_Comm comm)
{
    BEGIN(BARRIER, 0);
    return route(entry, &call);
}

int iccl_route_Bcast(struct iccl_route_entry *entry, void *buffer, iccl_word count,
                     MPI_Datatype type, int root, MPI_Comm comm)
{
    BEGIN(BCAST, root);
    iccl_side_describe(is_root ? &call.send : &call.recv, buffer, 1, COUNT(count), type);
    return route(entry, &call);
}

int iccl_route_Allgather(struct iccl_route_entry *entry, const void *send, iccl_word send_count,
                         MPI_Datatype send_type, void *recv, iccl_word recv_count,
                         MPI_Datatype recv_type, MPI_Comm comm)
{
    BEGIN(ALLGATHER, 0);
    describe_own(&call, &call.send, true, send, 1, COUNT(send_count), send_type);
    iccl_side_describe(&call.recv, recv, ranks, COUNT(recv_count), recv_type);
    return route(entry, &call);
}

int iccl_route_Allgatherv(struct iccl_route_entry *entry, const void *send, iccl_word send_count,
                          MPI_Datatype send_type, void *recv, const void *counts,
                          const void *displacements, MPI_Datatype recv_type, MPI_Comm comm)
{
    BEGIN(ALLGATHER, 0);
    call.varies = true;
    describe_own(&call, &call.send, true, send, 1, COUNT(send_count), send_type);
    vary(entry, &call, &call.recv, recv, counts, displacements, recv_type);
    return route(entry, &call);
}

int iccl_route_Alltoall(struct iccl_route_entry *entry, const void *send, iccl_word send_count,
                        MPI_Datatype send_type, void *recv, iccl_word recv_count,
                        MPI_Datatype recv_type, MPI_Comm comm)
{
    BEGIN(ALLTOALL, 0);
    describe_own(&call, &call.send, true, send, ranks, COUNT(send_count), send_type);
    iccl_side_describe(&call.recv, recv, ranks, COUNT(recv_count), recv_type);
    return route(entry, &call);
}

static int route_pairs(struct iccl_route_entry *entry, struct iccl_route_call *call)
{
    call->varies = true;
    if (ICCL_IN_PLACE(call->send.user))
        call->send = call->recv;
    return route_by_method(entry, call);
}

int iccl_route_Alltoallv(struct iccl_route_entry *entry, const void *send, const void *send_counts,
                         const void *send_displacements, MPI_Datatype send_type, void *recv,
                         const void *recv_counts, const void *recv_displacements,
                         MPI_Datatype recv_type, MPI_Comm comm)
{
    BEGIN(ALLTOALL, 0);
    vary(entry, &call, &call.send, send, send_counts, send_displacements, send_type);
    vary(entry, &call, &call.recv, recv, recv_counts, recv_displacements, recv_type);
    return route_pairs(entry, &call);
}

int iccl_route_Alltoallw(struct iccl_route_entry *entry, const void *send, const void *send_counts,
                         const void *send_displacements, const MPI_Datatype *send_types, void *recv,
                         const void *recv_counts, const void *recv_displacements,
                         const MPI_Datatype *recv_types, MPI_Comm comm)
{
    BEGIN(ALLTOALL, 0);
    vary(entry, &call, &call.send, send, send_counts, send_displacements, MPI_DATATYPE_NULL);
    vary(entry, &call, &call.recv, recv, recv_counts, recv_displacements, MPI_DATATYPE_NULL);
    call.send.layout = call.recv.layout = ICCL_SIDE_TYPED;
    call.send.arrays.types = send_types;
    call.recv.arrays.types = recv_types;
    return route_pairs(entry, &call);
}

int iccl_route_Gather(struct iccl_route_entry *entry, const void *send, iccl_word send_count,
                      MPI_Datatype send_type, void *recv, iccl_word recv_count,
                      MPI_Datatype recv_type, int root, MPI_Comm comm)
{
    BEGIN(GATHER, root);
    describe_own(&call, &call.send, is_root, send, 1, COUNT(send_count), send_type);
    if (is_root)
        iccl_side_describe(&call.recv, recv, ranks, COUNT(recv_count), recv_type);
    return route(entry, &call);
}

int iccl_route_Gatherv(struct iccl_route_entry *entry, const void *send, iccl_word send_count,
                       MPI_Datatype send_type, void *recv, const void *counts,
                       const void *displacements, MPI_Datatype recv_type, int root, MPI_Comm comm)
{
    BEGIN(GATHER, root);
    call.varies = true;
    describe_own(&call, &call.send, is_root, send, 1, COUNT(send_count), send_type);
    if (is_root)
        vary(entry, &call, &call.recv, recv, counts, displacements, recv_type);
    return route(entry, &call);
}

int iccl_route_Scatter(struct iccl_route_entry *entry, const void *send, iccl_word send_count,
                       MPI_Datatype send_type, void *recv, iccl_word recv_count,
                       MPI_Datatype recv_type, int root, MPI_Comm comm)
{
    BEGIN(SCATTER, root);
    describe_own(&call, &call.recv, is_root, recv, 1, COUNT(recv_count), recv_type);
    if (is_root)
        iccl_side_describe(&call.send, send, ranks, COUNT(send_count), send_type);
    return route(entry, &call);
}

int iccl_route_Scatterv(struct iccl_route_entry *entry, const void *send, const void *counts,
                        const void *displacements, MPI_Datatype send_type, void *recv,
                        iccl_word recv_count, MPI_Datatype recv_type, int root, MPI_Comm comm)
{
    BEGIN(SCATTER, root);
    call.varies = true;
    describe_own(&call, &call.recv, is_root, recv, 1, COUNT(recv_count), recv_type);
    if (is_root)
        vary(entry, &call, &call.send, send, counts, displacements, send_type);
    return route(entry, &call);
}

static inline void describe_reduction(struct iccl_route_call *call, const void *send, void *recv,
                                      MPI_Count count, MPI_Datatype type, MPI_Op op)
{
    const bool receives = call->kind != ICCL_ROUTE_REDUCE || call->link->rank == call->root;
    const int blocks = call->kind == ICCL_ROUTE_REDUCE_SCATTER ? call->link->size : 1;
    call->op = op;
    call->in_place = receives && ICCL_IN_PLACE(send);
    iccl_side_describe(&call->send, call->in_place ? recv : send, blocks, count, type);
    /* The first rank of an Exscan has no result, and need not have a buffer for one. */
    if (receives && (call->kind != ICCL_ROUTE_EXSCAN || call->link->rank))
        iccl_side_describe(&call->recv, recv, 1, count, type);
}

int iccl_route_Reduce(struct iccl_route_entry *entry, const void *send, void *recv, iccl_word count,
                      MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm)
{
    BEGIN(REDUCE, root);
    describe_reduction(&call, send, recv, COUNT(count), type, op);
    return route(entry, &call);
}

#define REDUCTION(name, kind)                                                           \
    int iccl_route_##name(struct iccl_route_entry *entry, const void *send, void *recv, \
                          iccl_word count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) \
    {                                                                                   \
        BEGIN(kind, 0);                                                                 \
        describe_reduction(&call, send, recv, COUNT(count), type, op);                  \
        return route(entry, &call);                                                     \
    }

REDUCTION(Allreduce, ALLREDUCE)
REDUCTION(Reduce_scatter_block, REDUCE_SCATTER)
REDUCTION(Scan, SCAN)
REDUCTION(Exscan, EXSCAN)

int iccl_route_Reduce_scatter(struct iccl_route_entry *entry, const void *send, void *recv,
                              const void *counts, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    BEGIN(REDUCE_SCATTER, 0);
    if (!counts)
        return pass(entry, ICCL_ROUTE_INVALID);
    call.varies = true;
    describe_reduction(&call, send, recv, 0, type, op);
    call.send.layout = ICCL_SIDE_PACKED;
    call.send.arrays = (struct iccl_side_arrays){.is_large = entry->is_large, .counts = counts};
    call.recv.count = iccl_side_count(&call.send, call.link->rank);
    return route(entry, &call);
}

int iccl_route_neighbours(struct iccl_route_entry *entry)
{
    return pass(entry, "neighbourhood collective");
}
