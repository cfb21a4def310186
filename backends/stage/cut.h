/* How a call is cut into pieces. It depends on nothing that ranks may differ in. */
#ifndef ICCL_STAGE_CUT_H
#define ICCL_STAGE_CUT_H

#include "backends/call.h"
#include "backends/team.h"

enum iccl_side { ICCL_INPUT, ICCL_OUTPUT, ICCL_SIDES };

static inline char *iccl_side_buffer(const struct iccl_call *call, enum iccl_side side)
{
    return side == ICCL_INPUT ? (char *)call->send : call->recv;
}

static inline void iccl_side_point(struct iccl_call *call, enum iccl_side side, char *buffer)
{
    if (side == ICCL_INPUT)
        call->send = buffer;
    else
        call->recv = buffer;
}

/* How many blocks this rank reads or writes: none, one, or one for each rank. */
int iccl_side_blocks(const struct iccl_team *team, const struct iccl_call *call,
                     enum iccl_side side);
/* Where one of them lies, in bytes. */
struct iccl_range iccl_side_block(const struct iccl_team *team, const struct iccl_call *call,
                                  enum iccl_side side, int block);
/* Their sum. */
size_t iccl_side_bytes(const struct iccl_team *team, const struct iccl_call *call,
                       enum iccl_side side);

/* The most bytes on one side of a piece, except in AllToAllV, which is always one piece. */
size_t iccl_cut_bound(const struct iccl_team *team);
/* At least 1. */
size_t iccl_cut_count(const struct iccl_team *team, const struct iccl_call *call);

/* How many entries of `storage` a piece of this call needs; never more than 4 for each rank. */
size_t iccl_cut_storage(const struct iccl_team *team, const struct iccl_call *call);
struct iccl_call iccl_cut_piece(const struct iccl_team *team, const struct iccl_call *call,
                                size_t index, size_t *storage);

#endif
