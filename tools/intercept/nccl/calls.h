/*
 * The functions of NCCL and RCCL that we take or call, as X(name, number of arguments, ...). Those
 * that take an id by value, or return a text, are not here.
 */
#ifndef ICCL_INTERCEPT_NCCL_CALLS_H
#define ICCL_INTERCEPT_NCCL_CALLS_H

#include <stddef.h>

/*
 * Those that move data have their kind, and a letter for each argument: send buffer, receive
 * buffer, both, number of elements, type, op, peer or root, communicator, queue (the stream), a
 * call's configuration (k), or a dot.
 */
/* clang-format off */
#define ICCL_NCCL_TRANSFERS(X) \
    X(AllReduce, 7, ICCL_ALL_REDUCE, "srntocq") \
    X(Reduce, 8, ICCL_REDUCE, "srntopcq") \
    X(ReduceScatter, 7, ICCL_REDUCE_SCATTER, "srntocq") \
    X(Broadcast, 7, ICCL_BROADCAST, "srntpcq") \
    X(Bcast, 6, ICCL_BROADCAST, "bntpcq") \
    X(AllGather, 6, ICCL_ALL_GATHER, "srntcq") \
    X(Send, 6, ICCL_SEND, "sntpcq") \
    X(Recv, 6, ICCL_RECV, "rntpcq")

/* NCCL has all that are NEWER from 2.28.7 on. */
#define ICCL_NCCL_NEWER_TRANSFERS(X) \
    X(AlltoAll, 6, ICCL_ALL_TO_ALL, "srntcq") \
    X(Gather, 7, ICCL_GATHER, "srntpcq") \
    X(Scatter, 7, ICCL_SCATTER, "srntpcq")

/* As NCCL 2.32 has them. */
#define ICCL_NCCL_CONFIG_TRANSFERS(X) \
    X(AllReduceConfig, 8, ICCL_ALL_REDUCE, "srntocqk") \
    X(ReduceConfig, 9, ICCL_REDUCE, "srntopcqk") \
    X(ReduceScatterConfig, 8, ICCL_REDUCE_SCATTER, "srntocqk") \
    X(BroadcastConfig, 8, ICCL_BROADCAST, "srntpcqk") \
    X(AllGatherConfig, 7, ICCL_ALL_GATHER, "srntcqk") \
    X(AlltoAllConfig, 7, ICCL_ALL_TO_ALL, "srntcqk") \
    X(GatherConfig, 8, ICCL_GATHER, "srntpcqk") \
    X(ScatterConfig, 8, ICCL_SCATTER, "srntpcqk")

#define ICCL_RCCL_TRANSFERS(X) \
    X(AllToAll, 6, ICCL_ALL_TO_ALL, "srntcq") \
    X(AllToAllv, 9, ICCL_ALL_TO_ALL, "s..r..tcq")

#define ICCL_NCCL_OTHERS(X) \
    X(GroupStart, 0, ) \
    X(GroupEnd, 0, ) \
    X(CommInitAll, 3, ) \
    X(CommDestroy, 1, ) \
    X(CommAbort, 1, ) \
    X(CommGetAsyncError, 2, ) \
    X(CommCount, 2, ) \
    X(CommUserRank, 2, ) \
    X(CommCuDevice, 2, )

#define ICCL_NCCL_NEWER_OTHERS(X) \
    X(GroupSimulateEnd, 1, ) \
    X(CommFinalize, 1, ) \
    X(CommRevoke, 2, ) \
    X(CommSplit, 5, ) \
    X(CommShrink, 6, )

#define ICCL_NCCL_ALL_TRANSFERS(X) \
    ICCL_NCCL_TRANSFERS(X) ICCL_NCCL_NEWER_TRANSFERS(X) ICCL_NCCL_CONFIG_TRANSFERS(X) \
    ICCL_RCCL_TRANSFERS(X)
#define ICCL_NCCL_ALL_CALLS(X) \
    ICCL_NCCL_ALL_TRANSFERS(X) ICCL_NCCL_OTHERS(X) ICCL_NCCL_NEWER_OTHERS(X) \
    X(CommInitRank, , ) X(CommInitRankConfig, , ) X(GetLastError, , )
/* clang-format on */

enum { ICCL_NCCL_SHRINK_ABORT = 1 };

/* ncclCollConfig_t, which grows only at its end. All but the event tunes NCCL's own kernels. */
struct iccl_nccl_call_config {
    size_t size;
    char tuning[56];
    void *launch_event;
};

#endif
