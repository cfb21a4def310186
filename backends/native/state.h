/* Private to the native backend: one rank's state, shared by its start-up, calls and diagnosis. */
#ifndef ICCL_NATIVE_STATE_H
#define ICCL_NATIVE_STATE_H

#include "backends/backend.h"
#include "backends/engine.h"
#include "backends/native/algorithms/algorithms.h"
#include "backends/native/coder.h"
#include "backends/native/net/net.h"
#include "backends/native/shm/node.h"
#include "backends/native/slow_link.h"
#include "backends/native/workspace.h"

struct iccl_native {
    struct iccl_backend backend;
    struct iccl_engine engine;
    struct iccl_links *links; /* by rank; those to other nodes are filled in on first use */
    size_t stream_from;       /* the engine's, unless the copy tuner knows better */
    struct iccl_net *net;     /* NULL on one node */

    /* The running collective. */
    struct iccl_schedule schedule;
    int sent_early; /* the first steps of the first wave that the fast path has already done */
    struct iccl_run collective; /* one wave */
    uint64_t began;             /* if the copy tuner times it */
    bool times_waves;           /* so `slow_link` applies to this call */
    struct iccl_slow_link slow_link;
    struct iccl_workspace *workspace;
    struct iccl_resource *workspaces;

    struct iccl_message_run *spare_message; /* for the next Send or Recv */

    /* A rank seen to be gone, and one seen in a later collective. Their messages get a moment. */
    struct iccl_suspicion {
        uint64_t at;
        int rank;
    } gone, ahead;
    struct iccl_late_diagnosis diagnosis;
    struct iccl_death_watch {
        uint64_t looked_at, found_at;
        bool has_warned;
    } death_watch; /* for that */

    struct iccl_node node;
    struct iccl_coder coder;
    struct iccl_layout layout;
};

/* fast_path.c: whether it has ended the collective that native->schedule has just begun. */
bool iccl_native_fast_path(struct iccl_native *native, const struct iccl_call *call);

/* -1 for a rank on another node. */
static inline int iccl_native_local_index(const struct iccl_native *native, int rank)
{
    const struct iccl_layout *layout = &native->layout;
    return layout->node_of[rank] == layout->node ? layout->place[rank] - layout->start[layout->node]
                                                 : -1;
}

static inline void iccl_native_lock(const struct iccl_native *native)
{
    if (native->net)
        pthread_mutex_lock(native->net->lock);
}

static inline void iccl_native_unlock(const struct iccl_native *native)
{
    if (native->net)
        pthread_mutex_unlock(native->net->lock);
}

#endif
