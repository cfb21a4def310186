/* Private to the native backend: one rank's state, shared by its start-up, calls and diagnosis. */
#ifndef ICCL_NATIVE_STATE_H
#define ICCL_NATIVE_STATE_H

#include "backends/backend.h"
#include "backends/native/algorithms/algorithms.h"
#include "backends/native/engine.h"
#include "backends/native/shm/node.h"
#include "backends/native/ucx/net.h"

struct iccl_native {
    struct iccl_backend backend;
    struct iccl_engine engine;
    struct iccl_links *links; /* by rank; those to other nodes are filled in on first use */
    struct iccl_net *net;     /* NULL on one node */
    struct iccl_rank_status *rank_status;

    const struct iccl_call *next_call, *end_call; /* where the batch's next collective is sought */
    struct iccl_schedule schedule;
    int sent_early; /* the first steps of the first wave that the fast path has already done */
    struct iccl_run collective, p2p; /* one wave; all Sends and Recvs of the batch */

    /* A rank seen to be gone, whose last messages get a moment to arrive. */
    uint64_t suspected_at;
    int suspect;
    struct iccl_late_diagnosis diagnosis;

    struct iccl_coder coder;
    struct iccl_tuning tuning;
    struct iccl_node node;
    struct iccl_layout layout;
    char piece[ICCL_PIECE_BYTES];
};

/* run.c */
infinicclResult_t iccl_native_start(struct iccl_backend *backend, struct iccl_call *calls);
infinicclResult_t iccl_native_poll(struct iccl_backend *backend, struct iccl_call *calls,
                                   bool *moved);

/* fast_path.c: whether it has ended the collective that native->schedule has just begun. */
bool iccl_native_fast_path(struct iccl_native *native, const struct iccl_call *call);

/* diagnose.c */
infinicclResult_t iccl_native_inspect(struct iccl_backend *backend, const struct iccl_stall *stall);
void iccl_native_offer_late_diagnosis(struct iccl_native *native);

static inline void iccl_native_lock(const struct iccl_native *native)
{
    if (native->net)
        native->net->ops->lock(native->net);
}

static inline void iccl_native_unlock(const struct iccl_native *native)
{
    if (native->net)
        native->net->ops->unlock(native->net);
}

#endif
