/* One step of the pipeline: copies to the host, a batch of the inner backend, copies back. */
#ifndef ICCL_STAGE_ROUND_H
#define ICCL_STAGE_ROUND_H

#include "backends/stage/cut.h"

struct iccl_transfer {
    char *device;
    char *mirror;         /* if not NULL, where the bytes lie beyond the pinned buffer */
    size_t offset, bytes; /* in the pinned buffer */
};

struct iccl_round {
    /* These last from batch to batch. The first two are made when first needed. */
    char *pinned; /* iccl_cut_bound bytes for each side */
    void *event;
    struct iccl_transfer *transfers[ICCL_SIDES]; /* iccl_round_capacity for each */
    size_t *storage;                             /* 6 for each rank */

    int transfer_counts[ICCL_SIDES];
    void *stream;
    bool awaits_stream; /* even with nothing to copy */
    const struct iccl_call *calls;
    int call_count;
    struct iccl_call piece;
    bool copying; /* the event has yet to happen */
};

static inline int iccl_round_capacity(const struct iccl_team *team)
{
    return team->size + 64;
}

/* These need the team's device to be current. */
infinicclResult_t iccl_round_pin(struct iccl_round *round, const struct iccl_team *team);
bool iccl_side_on_device(const struct iccl_team *team, const struct iccl_call *call,
                         enum iccl_side side);
/* Puts one side's transfers on the stream. */
infinicclResult_t iccl_round_copy(struct iccl_round *round, const struct iccl_team *team,
                                  enum iccl_side side);
/* InProgress until they have ended. */
infinicclResult_t iccl_round_query(struct iccl_round *round, const struct iccl_team *team);

/* Makes an empty round run one piece of a call. `on_device` says which sides to stage. */
infinicclResult_t iccl_round_take_piece(struct iccl_round *round, const struct iccl_team *team,
                                        const struct iccl_call *call, size_t index,
                                        const bool on_device[ICCL_SIDES]);

#endif
