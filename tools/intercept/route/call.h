/* One collective as the program has described it, and the method by which it runs. */
#ifndef ICCL_ROUTE_CALL_H
#define ICCL_ROUTE_CALL_H

#include "tools/intercept/route/link.h"
#include "tools/intercept/route/side.h"

enum iccl_route_kind {
    ICCL_ROUTE_BARRIER,
    ICCL_ROUTE_BCAST,
    ICCL_ROUTE_ALLGATHER,
    ICCL_ROUTE_ALLTOALL,
    ICCL_ROUTE_GATHER,
    ICCL_ROUTE_SCATTER,
    /* The reductions. */
    ICCL_ROUTE_ALLREDUCE,
    ICCL_ROUTE_REDUCE,
    ICCL_ROUTE_REDUCE_SCATTER,
    ICCL_ROUTE_SCAN,
    ICCL_ROUTE_EXSCAN
};

struct iccl_route_call {
    enum iccl_route_kind kind;
    int root;
    bool varies; /* the blocks of its ranks may differ in length */
    /* A move then has only one side. A reduction's `send` is its receive buffer. */
    bool in_place;
    bool blocking;
    MPI_Op op;
    struct iccl_route_link *link;
    infinicclComm_t comm;
    struct iccl_route_side send, recv;

    /* The method's. They start as zeros. */
    const struct iccl_route_method *method;
    infinicclDataType_t type;
    infinicclRedOp_t library_op;
    void *spare;
    struct iccl_route_fold *fold;
};

/*
 * Each step returns MPI's error code. A call is opened and closed once, the latter also after a
 * failure. A persistent one starts and finishes many times.
 */
struct iccl_route_method {
    /* Only a call that blocks may talk to other ranks here. Its arrays are not needed afterwards.
     */
    int (*open)(struct iccl_route_call *call);
    /* Reads the input and calls libinfiniccl. That may be inside a group. */
    int (*start)(struct iccl_route_call *call);
    /* Completes the output once those calls have ended, without any other rank. */
    int (*finish)(struct iccl_route_call *call);
    void (*close)(struct iccl_route_call *call);
};

/* libinfiniccl has printed the cause. */
static inline int iccl_route_code(infinicclResult_t result)
{
    return result == infinicclSuccess ? MPI_SUCCESS : MPI_ERR_OTHER;
}

/* As a request, which holds up no other thread's call on the default stream. */
static inline int iccl_route_run_on_device(struct iccl_route_call *call)
{
    infinicclRequest_t request;
    infinicclGroupStart();
    const int error = call->method->start(call);
    infinicclResult_t result = infinicclGroupEndAsync(&request), later = infinicclSuccess;
    if (result == infinicclSuccess)
        result = infinicclRequestWait(request);
    /* A vendor's library has only put the calls on the stream. */
    if (result == infinicclSuccess)
        result = infinicclStreamSynchronize(NULL);
    if (result == infinicclSuccess)
        result = infinicclCommGetAsyncError(call->comm, &later);
    return error ? error : iccl_route_code(result == infinicclSuccess ? later : result);
}

/* All steps of a call that blocks. */
static inline int iccl_route_run(struct iccl_route_call *call)
{
    int error = call->method->open(call);
    if (!error)
        error = iccl_links.on_device ? iccl_route_run_on_device(call) : call->method->start(call);
    if (!error)
        error = call->method->finish(call);
    call->method->close(call);
    return error;
}

#endif
