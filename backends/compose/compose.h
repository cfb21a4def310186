/*
 * Reductions for a backend that can only be trusted to move bytes. The owner of each block gets
 * every rank's part of it through AllToAllV and reduces them in rank order with our kernels;
 * AllGatherV or GatherV then delivers the blocks. It works in slices, so its memory is bounded.
 */
#ifndef ICCL_COMPOSE_H
#define ICCL_COMPOSE_H

#include "backends/backend.h"

struct iccl_compose_parts {
    /*
     * Must take host memory, and have the result there when a batch ends. The calls made for it
     * carry the signature of the call that they serve. Their send blocks may overlap.
     */
    struct iccl_backend *inner;
    /*
     * Runs the Sends and Recvs of a batch that has a composed call, beside it and in order with
     * those that `inner` runs. If NULL, `inner` runs them to their end before the collectives.
     */
    struct iccl_backend *p2p;
    /*
     * Whether to compose an AllReduce, Reduce or ReduceScatter, whose buffers must then be host
     * memory. All ranks must give the same answer. In deterministic mode nobody asks.
     */
    bool (*needs)(const struct iccl_backend *inner, const struct iccl_call *call);
};

/*
 * Not collective. The result has the name of `inner`, hands it every other call as it is, and fails
 * and closes it; `p2p` is only started and polled. After a failure `inner` is still the
 * caller's.
 */
infinicclResult_t iccl_compose_wrap(struct iccl_compose_parts parts, struct iccl_backend **backend);

#endif
