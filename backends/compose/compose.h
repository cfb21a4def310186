/*
 * Reductions for a backend that can only be trusted to move bytes: a direct reduce-scatter, then an
 * allgather or a gather. The owner of each shard gets every rank's part of it through AllToAllV and
 * reduces them in rank order with our kernels. It works in slices, so its memory is bounded.
 */
#ifndef ICCL_COMPOSE_H
#define ICCL_COMPOSE_H

#include "backends/backend.h"

/*
 * Whether to compose an AllReduce, Reduce or ReduceScatter. All ranks must give the same answer. In
 * deterministic mode nobody asks.
 */
typedef bool iccl_compose_test(const struct iccl_team *team, const struct iccl_call *call);

/*
 * Not collective. `inner` takes host memory, and calls whose send blocks overlap. The result has
 * its name, and hands it every other call as it is. If `*backend` is set, even in a failure, it
 * owns `inner`.
 */
infinicclResult_t iccl_compose_wrap(struct iccl_backend *inner, iccl_compose_test *needs,
                                    struct iccl_backend **backend);

#endif
