/* The shape of a call's two buffers: which of them a rank uses, and where their blocks lie. */
#ifndef ICCL_SHAPE_H
#define ICCL_SHAPE_H

#include "backends/call.h"
#include "backends/team.h"

/* How many blocks a buffer holds. */
enum iccl_extent { ICCL_UNUSED, ICCL_ONE_BLOCK, ICCL_BLOCK_PER_RANK };

static inline enum iccl_extent iccl_shape_extent(enum iccl_kind kind, enum iccl_call_side side,
                                                 bool at_root)
{
    enum { NO = ICCL_UNUSED, ONE = ICCL_ONE_BLOCK, ALL = ICCL_BLOCK_PER_RANK };
    /* The input and the output: at any other rank, and at the root. */
    static const unsigned char extents[ICCL_KINDS][2][ICCL_SIDES] = {
        [ICCL_ALL_REDUCE] = {{ONE, ONE}, {ONE, ONE}},
        [ICCL_REDUCE] = {{ONE, NO}, {ONE, ONE}},
        [ICCL_BROADCAST] = {{NO, ONE}, {ONE, ONE}},
        [ICCL_REDUCE_SCATTER] = {{ALL, ONE}, {ALL, ONE}},
        [ICCL_ALL_GATHER] = {{ONE, ALL}, {ONE, ALL}},
        [ICCL_GATHER] = {{ONE, NO}, {ONE, ALL}},
        [ICCL_SCATTER] = {{NO, ONE}, {ALL, ONE}},
        [ICCL_ALL_TO_ALL] = {{ALL, ALL}, {ALL, ALL}},
        [ICCL_SEND] = {{ONE, NO}, {ONE, NO}},
        [ICCL_RECV] = {{NO, ONE}, {NO, ONE}},
    };
    return (enum iccl_extent)extents[kind][at_root][side];
}

/* Whether this side has a block for each rank, at the root if nowhere else. */
static inline bool iccl_shape_is_split(enum iccl_kind kind, enum iccl_call_side side)
{
    return iccl_shape_extent(kind, side, true) == ICCL_BLOCK_PER_RANK;
}

static inline bool iccl_shape_has_split(enum iccl_kind kind)
{
    return iccl_shape_is_split(kind, ICCL_INPUT) || iccl_shape_is_split(kind, ICCL_OUTPUT);
}

/* Whether each block goes from one rank to one other, so that pairs can be served apart. */
static inline bool iccl_shape_is_pairwise(enum iccl_kind kind)
{
    return kind == ICCL_GATHER || kind == ICCL_SCATTER || kind == ICCL_ALL_TO_ALL;
}

static inline char *iccl_shape_buffer(const struct iccl_call *call, enum iccl_call_side side)
{
    return side == ICCL_INPUT ? (char *)call->send : call->recv;
}

/* How many blocks this rank reads or writes. */
static inline int iccl_shape_blocks(const struct iccl_team *team, const struct iccl_call *call,
                                    enum iccl_call_side side)
{
    enum iccl_extent extent = iccl_shape_extent(call->kind, side, team->rank == call->root);
    return extent == ICCL_BLOCK_PER_RANK ? team->size : extent == ICCL_ONE_BLOCK;
}

/* In elements. A side that is not split is as long as this rank's block of the other. */
static inline struct iccl_range iccl_shape_block(const struct iccl_team *team,
                                                 const struct iccl_call *call,
                                                 enum iccl_call_side side, int block)
{
    const struct iccl_blocks *blocks[] = {&call->send_blocks, &call->recv_blocks};
    if (iccl_shape_is_split(call->kind, side))
        return iccl_call_block(call, blocks[side], block);
    return (struct iccl_range){0, iccl_call_block(call, blocks[!side], team->rank).count};
}

/* The same, but empty if this rank does not use that side. */
static inline struct iccl_range iccl_shape_used_block(const struct iccl_team *team,
                                                      const struct iccl_call *call,
                                                      enum iccl_call_side side, int block)
{
    return iccl_shape_blocks(team, call, side) ? iccl_shape_block(team, call, side, block)
                                               : (struct iccl_range){0, 0};
}

/* In a collective: what of this rank's input goes to `peer`, or of its output comes from there. */
static inline struct iccl_range iccl_shape_shared(const struct iccl_team *team,
                                                  const struct iccl_call *call,
                                                  enum iccl_call_side side, int peer)
{
    return iccl_shape_extent(call->kind, !side, peer == call->root)
               ? iccl_shape_used_block(team, call, side, peer)
               : (struct iccl_range){0, 0};
}

#endif
