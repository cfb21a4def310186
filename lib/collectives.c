/* The collectives, Send and Recv: each only describes its call. */
#include "lib/submit.h"

struct arguments {
    enum iccl_kind kind;
    infinicclDataType_t type;
    infinicclRedOp_t op;
    int root;
    size_t count;
    const void *send;
    void *recv;
    struct iccl_blocks send_blocks, recv_blocks;
};

/* Field by field: to clear a whole call first would take as long as all its checks. */
static inline __attribute__((always_inline)) infinicclResult_t submit(const char *function,
                                                                      infinicclComm_t comm,
                                                                      void *stream, bool varies,
                                                                      struct arguments given)
{
    struct iccl_call call;
    call.kind = given.kind;
    call.type = given.type;
    call.op = given.op;
    call.root = given.root;
    call.count = given.count;
    call.send = given.send;
    call.recv = given.recv;
    call.send_blocks = given.send_blocks;
    call.recv_blocks = given.recv_blocks;
    call.stream = stream;
    call.part = NULL;
    call.kernel = NULL;
    call.async = call.internal = call.derived = call.captured = false;
    call.follows_bridge = false;
    call.on_device[ICCL_INPUT] = call.on_device[ICCL_OUTPUT] = false;
    call.ordering = ICCL_BESIDE_STREAM;
    call.posted = call.staging = NULL;
    call.load = NULL;
    call.alone = true;
    return iccl_submit(function, comm, &call, varies);
}

#define SUBMIT(varies, ...) submit(__func__, comm, stream, varies, (struct arguments){__VA_ARGS__})
#define DATA .send = send, .recv = recv, .type = type

infinicclResult_t infinicclBarrier(infinicclComm_t comm, void *stream)
{
    return SUBMIT(false, .kind = ICCL_BARRIER);
}

infinicclResult_t infinicclAllReduce(const void *send, void *recv, size_t count,
                                     infinicclDataType_t type, infinicclRedOp_t op,
                                     infinicclComm_t comm, void *stream)
{
    return SUBMIT(false, .kind = ICCL_ALL_REDUCE, DATA, .count = count, .op = op);
}

infinicclResult_t infinicclReduce(const void *send, void *recv, size_t count,
                                  infinicclDataType_t type, infinicclRedOp_t op, int root,
                                  infinicclComm_t comm, void *stream)
{
    return SUBMIT(false, .kind = ICCL_REDUCE, DATA, .count = count, .op = op, .root = root);
}

infinicclResult_t infinicclBroadcast(const void *send, void *recv, size_t count,
                                     infinicclDataType_t type, int root, infinicclComm_t comm,
                                     void *stream)
{
    return SUBMIT(false, .kind = ICCL_BROADCAST, DATA, .count = count, .root = root);
}

infinicclResult_t infinicclBcast(void *buffer, size_t count, infinicclDataType_t type, int root,
                                 infinicclComm_t comm, void *stream)
{
    return SUBMIT(false, .kind = ICCL_BROADCAST, .send = buffer, .recv = buffer, .type = type,
                  .count = count, .root = root);
}

infinicclResult_t infinicclReduceScatter(const void *send, void *recv, size_t count,
                                         infinicclDataType_t type, infinicclRedOp_t op,
                                         infinicclComm_t comm, void *stream)
{
    return SUBMIT(false, .kind = ICCL_REDUCE_SCATTER, DATA, .count = count, .op = op);
}

infinicclResult_t infinicclAllGather(const void *send, void *recv, size_t count,
                                     infinicclDataType_t type, infinicclComm_t comm, void *stream)
{
    return SUBMIT(false, .kind = ICCL_ALL_GATHER, DATA, .count = count);
}

infinicclResult_t infinicclGather(const void *send, void *recv, size_t count,
                                  infinicclDataType_t type, int root, infinicclComm_t comm,
                                  void *stream)
{
    return SUBMIT(false, .kind = ICCL_GATHER, DATA, .count = count, .root = root);
}

infinicclResult_t infinicclScatter(const void *send, void *recv, size_t count,
                                   infinicclDataType_t type, int root, infinicclComm_t comm,
                                   void *stream)
{
    return SUBMIT(false, .kind = ICCL_SCATTER, DATA, .count = count, .root = root);
}

infinicclResult_t infinicclAllToAll(const void *send, void *recv, size_t count,
                                    infinicclDataType_t type, infinicclComm_t comm, void *stream)
{
    return SUBMIT(false, .kind = ICCL_ALL_TO_ALL, DATA, .count = count);
}

infinicclResult_t infinicclReduceScatterV(const void *send, void *recv, const size_t *counts,
                                          infinicclDataType_t type, infinicclRedOp_t op,
                                          infinicclComm_t comm, void *stream)
{
    return SUBMIT(true, .kind = ICCL_REDUCE_SCATTER, DATA, .send_blocks = {counts, NULL}, .op = op);
}

infinicclResult_t infinicclAllGatherV(const void *send, void *recv, const size_t *counts,
                                      const size_t *offsets, infinicclDataType_t type,
                                      infinicclComm_t comm, void *stream)
{
    return SUBMIT(true, .kind = ICCL_ALL_GATHER, DATA, .recv_blocks = {counts, offsets});
}

infinicclResult_t infinicclGatherV(const void *send, void *recv, const size_t *counts,
                                   const size_t *offsets, infinicclDataType_t type, int root,
                                   infinicclComm_t comm, void *stream)
{
    return SUBMIT(true, .kind = ICCL_GATHER, DATA, .recv_blocks = {counts, offsets}, .root = root);
}

infinicclResult_t infinicclScatterV(const void *send, void *recv, const size_t *counts,
                                    const size_t *offsets, infinicclDataType_t type, int root,
                                    infinicclComm_t comm, void *stream)
{
    return SUBMIT(true, .kind = ICCL_SCATTER, DATA, .send_blocks = {counts, offsets}, .root = root);
}

infinicclResult_t infinicclAllToAllV(const void *send, const size_t *sendcounts,
                                     const size_t *sendoffsets, void *recv,
                                     const size_t *recvcounts, const size_t *recvoffsets,
                                     infinicclDataType_t type, infinicclComm_t comm, void *stream)
{
    return SUBMIT(true, .kind = ICCL_ALL_TO_ALL, DATA, .send_blocks = {sendcounts, sendoffsets},
                  .recv_blocks = {recvcounts, recvoffsets});
}

infinicclResult_t infinicclSend(const void *buffer, size_t count, infinicclDataType_t type,
                                int peer, infinicclComm_t comm, void *stream)
{
    return SUBMIT(false, .kind = ICCL_SEND, .send = buffer, .type = type, .count = count,
                  .root = peer);
}

infinicclResult_t infinicclRecv(void *buffer, size_t count, infinicclDataType_t type, int peer,
                                infinicclComm_t comm, void *stream)
{
    return SUBMIT(false, .kind = ICCL_RECV, .recv = buffer, .type = type, .count = count,
                  .root = peer);
}
