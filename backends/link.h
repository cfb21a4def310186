/* A link carries messages one way, in order, on one lane between two ranks, cut into fragments. */
#ifndef ICCL_BACKENDS_LINK_H
#define ICCL_BACKENDS_LINK_H

#include "backends/plan.h"

/* Steps take turns in pieces of this size, so that one finds what another read in the first cache.
 */
#define ICCL_PIECE_BYTES (16 * ICCL_KIB)

#define ICCL_TURN_BYTES_MAX (8 * ICCL_PIECE_BYTES)

/*
 * The steps of a long message take longer turns, since each costs a few cache misses in a row. But
 * where the bytes flow one way, the receiver is idle for the first turn and the sender for the
 * last.
 */
static inline size_t iccl_turn_bytes(const struct iccl_call *call, size_t message)
{
    if (iccl_kind_is_collective(call->kind) && !iccl_kind_has_root(call->kind))
        return ICCL_TURN_BYTES_MAX;
    return iccl_min(iccl_max(message / 8 / ICCL_PIECE_BYTES, 1) * ICCL_PIECE_BYTES,
                    ICCL_TURN_BYTES_MAX);
}

/* Every fragment but a message's last holds a multiple of 16 bytes, so no element is ever cut. */
struct iccl_fragment {
    const char *data; /* NULL while the bytes are still with the sender */
    size_t bytes;
    bool last;
    struct iccl_signature signature;
};

struct iccl_link_ops {
    /*
     * Advances a send. It counts in step->posted what it has handed on, in step->done what the
     * user may overwrite, and sets step->ended. Returns whether anything advanced.
     */
    bool (*send)(struct iccl_link *link, struct iccl_step *step,
                 const struct iccl_signature *signature);
    /* The rank that a send waits for. */
    int (*laggard)(struct iccl_link *link);

    /* Fills link->head if a fragment has arrived. */
    bool (*peek)(struct iccl_link *link);
    /*
     * Works on bringing the head's bytes to `to`, or if that is NULL to a place of the link's own,
     * and sets head.data when they are here. A link that uses CMA may instead wait for a `to`.
     */
    infinicclResult_t (*fetch)(struct iccl_link *link, char *to);
    /* Drops the head. Fails if its bytes cannot be trusted after all. */
    infinicclResult_t (*release)(struct iccl_link *link);
};

struct iccl_link {
    const struct iccl_link_ops *ops;
    /* The engine's: steps take turns, in the order in which they were planned. */
    uint32_t next_turn, turn;
    bool has_head;
    struct iccl_fragment head;
    struct iccl_parcel *keep; /* where `fetch` leaves a copy of a compressed head, or NULL */
    size_t room;              /* how much of the head's message `fetch` may write from `to` on */
};

/* A rank's links to and from one peer. */
struct iccl_links {
    struct iccl_link *out[ICCL_LANES], *in[ICCL_LANES];
};

#endif
