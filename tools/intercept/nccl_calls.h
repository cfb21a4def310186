/*
 * The calls of NCCL and RCCL that we trace, as X(name, number of arguments, bytes for the trace),
 * where the bytes are 0 or BYTES(count, type). Those that take an id by value are not here.
 */
#ifndef ICCL_INTERCEPT_NCCL_CALLS_H
#define ICCL_INTERCEPT_NCCL_CALLS_H

/* clang-format off */
#define ICCL_NCCL_CALLS(X) \
    X(AllReduce, 7, BYTES(a2, a3)) \
    X(Reduce, 8, BYTES(a2, a3)) \
    X(ReduceScatter, 7, BYTES(a2, a3)) \
    X(Broadcast, 7, BYTES(a2, a3)) \
    X(Bcast, 6, BYTES(a1, a2)) \
    X(AllGather, 6, BYTES(a2, a3)) \
    X(Send, 6, BYTES(a1, a2)) \
    X(Recv, 6, BYTES(a1, a2)) \
    X(GroupStart, 0, 0) \
    X(GroupEnd, 0, 0) \
    X(CommInitAll, 3, 0) \
    X(CommDestroy, 1, 0) \
    X(CommAbort, 1, 0)

/* NCCL has them all from 2.28 on. */
#define ICCL_NCCL_NEWER_CALLS(X) \
    X(CommFinalize, 1, 0) \
    X(CommSplit, 5, 0) \
    X(AlltoAll, 6, BYTES(a2, a3)) \
    X(Gather, 7, BYTES(a2, a3)) \
    X(Scatter, 7, BYTES(a2, a3))

#define ICCL_RCCL_CALLS(X) \
    X(AllToAll, 6, BYTES(a2, a3)) \
    X(AllToAllv, 9, 0)
/* clang-format on */

#endif
