/*
 * A batch that must reach the inner backend all at once, on a copy of its device buffers in plain
 * host memory. Piece by piece, a Send could wait for a Recv that its peer posts only after another
 * call of this batch has ended. AllToAllV comes here if it is large, as ranks share no count to cut
 * it by.
 */
#ifndef ICCL_STAGE_MIRROR_H
#define ICCL_STAGE_MIRROR_H

#include "backends/stage/round.h"

/* Start from zeros. The memory is kept from batch to batch. */
struct iccl_mirror {
    struct iccl_mirror_area {
        void *data;
        size_t bytes;
    } memory, spans, parts[ICCL_SIDES], pieces, storage;
    size_t span_count, part_counts[ICCL_SIDES];
    int piece_count;

    /* What the next round does. */
    enum { ICCL_MIRROR_LOAD, ICCL_MIRROR_STORE, ICCL_MIRROR_DONE } phase;
    size_t part, offset;
};

/* Both need the team's device to be current. */
infinicclResult_t iccl_mirror_plan(struct iccl_mirror *mirror, const struct iccl_team *team,
                                   const struct iccl_call *calls, int count);
/* Fills an empty round. Not to be called once the phase is DONE. */
infinicclResult_t iccl_mirror_next(struct iccl_mirror *mirror, const struct iccl_team *team,
                                   struct iccl_round *round);

void iccl_mirror_release(struct iccl_mirror *mirror);

#endif
