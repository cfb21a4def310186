/* One communicator's ranks on this node: their outboxes, the rings in those, and who is alive. */
#ifndef ICCL_NATIVE_NODE_H
#define ICCL_NATIVE_NODE_H

#include "backends/native/shm/copy_tuner.h"
#include "backends/native/shm/neighbours.h"

/* The start of an outbox. Cursors and cells follow, and in the first rank's the tuner's classes. */
struct iccl_outbox_head {
    struct iccl_rank_status status;
    /* These change seldom, and others write them too. */
    _Alignas(128) atomic_bool wanted; /* a rank sleeps until this one has done something */
    _Atomic uint64_t doorbell;        /* of this rank, while it sleeps */
    atomic_int users;
    struct iccl_alarm alarm; /* the first rank's serves the node */
};

struct iccl_node {
    const struct iccl_team *team;
    const struct iccl_layout *layout;
    const struct iccl_neighbours *neighbours; /* the world's */
    struct iccl_outbox *outbox;
    struct iccl_outbox_head *own;
    struct iccl_alarm *alarm;        /* this rank's own until the node is connected */
    struct iccl_outbox_head **heads; /* by local rank, like the next */
    struct iccl_ring_reader (*readers)[ICCL_LANES];
    enum iccl_ring_mode mode; /* of the running collective */
    struct iccl_copy_tuner tuner;
};

/* Start-up takes these two, and between them each rank publishes `outbox->offset`. */
infinicclResult_t iccl_node_prepare(struct iccl_node *node, const struct iccl_team *team,
                                    const struct iccl_layout *layout,
                                    const struct iccl_neighbours *neighbours);
/* Fills the entries of `links` for this node's ranks. It is by rank, like `offsets`. */
infinicclResult_t iccl_node_connect(struct iccl_node *node, const uint64_t *offsets,
                                    struct iccl_links *links);

/* How a local rank went away, as the end of a sentence; NULL if it is still here. */
const char *iccl_node_gone(const struct iccl_node *node, int local);
/* The first rank of the node that is gone, or -1. Any thread may ask. */
int iccl_node_first_gone(const struct iccl_node *node);

/* Asks a local rank to ring this process's doorbell when it has next done something. */
void iccl_node_ask_to_wake(struct iccl_node *node, int local, uint64_t doorbell);
void iccl_node_wake_all(struct iccl_node *node) __attribute__((cold));

/*
 * After this rank has written or passed a cell. There is no fence between the two, which would cost
 * every call, so a sleeper may be missed; its first sleep is short for that reason.
 */
static inline void iccl_node_wake_sleepers(struct iccl_node *node)
{
    if (ICCL_UNLIKELY(atomic_load_explicit(&node->own->wanted, memory_order_relaxed)))
        iccl_node_wake_all(node);
}

void iccl_node_release(struct iccl_node *node);

#endif
