#include "backends/stage/cut.h"

#include "common/util/types.h"

#define PIECE (2 * ICCL_MIB)
#define LEAST_BLOCK (4 * ICCL_KIB)

static bool is_split(const struct iccl_call *call, enum iccl_side side)
{
    if (side == ICCL_INPUT)
        return call->kind == ICCL_REDUCE_SCATTER || call->kind == ICCL_SCATTER ||
               call->kind == ICCL_ALL_TO_ALL;
    return call->kind == ICCL_ALL_GATHER || call->kind == ICCL_GATHER ||
           call->kind == ICCL_ALL_TO_ALL;
}

static int split_sides(const struct iccl_call *call)
{
    return is_split(call, ICCL_INPUT) + is_split(call, ICCL_OUTPUT);
}

static bool is_used(const struct iccl_call *call, enum iccl_side side, int rank)
{
    switch (call->kind) {
    case ICCL_BARRIER:
        return false;
    case ICCL_SEND:
        return side == ICCL_INPUT;
    case ICCL_RECV:
        return side == ICCL_OUTPUT;
    case ICCL_BROADCAST:
    case ICCL_SCATTER:
        return side == ICCL_OUTPUT || rank == call->root;
    case ICCL_REDUCE:
    case ICCL_GATHER:
        return side == ICCL_INPUT || rank == call->root;
    default:
        return true;
    }
}

int iccl_side_blocks(const struct iccl_team *team, const struct iccl_call *call,
                     enum iccl_side side)
{
    return !is_used(call, side, team->rank) ? 0 : is_split(call, side) ? team->size : 1;
}

/* In elements. A side that is not split is as long as this rank's block of the other. */
static struct iccl_range elements(const struct iccl_team *team, const struct iccl_call *call,
                                  enum iccl_side side, int block)
{
    const struct iccl_blocks *blocks[] = {&call->send_blocks, &call->recv_blocks};
    if (is_split(call, side))
        return iccl_call_block(call, blocks[side], block);
    return (struct iccl_range){0, iccl_call_block(call, blocks[!side], team->rank).count};
}

struct iccl_range iccl_side_block(const struct iccl_team *team, const struct iccl_call *call,
                                  enum iccl_side side, int block)
{
    struct iccl_range range = elements(team, call, side, block);
    size_t size = iccl_type_size(call->type);
    return (struct iccl_range){range.offset * size, range.count * size};
}

size_t iccl_side_bytes(const struct iccl_team *team, const struct iccl_call *call,
                       enum iccl_side side)
{
    size_t bytes = 0;
    for (int block = iccl_side_blocks(team, call, side); block--;)
        bytes += iccl_side_block(team, call, side, block).count;
    return bytes;
}

size_t iccl_cut_bound(const struct iccl_team *team)
{
    return iccl_max(PIECE, LEAST_BLOCK * team->size);
}

/* The elements that a piece takes from each block. */
static size_t length(const struct iccl_team *team, const struct iccl_call *call)
{
    size_t bytes = split_sides(call) ? iccl_cut_bound(team) / team->size : PIECE;
    return bytes / LEAST_BLOCK * LEAST_BLOCK / iccl_type_size(call->type);
}

size_t iccl_cut_count(const struct iccl_team *team, const struct iccl_call *call)
{
    return iccl_max(1, iccl_divide_up(call->count, length(team, call)));
}

size_t iccl_cut_storage(const struct iccl_team *team, const struct iccl_call *call)
{
    return iccl_cut_count(team, call) > 1 ? (size_t)2 * team->size * split_sides(call) : 0;
}

/* A slice of every block is a V call on the same buffer, so host memory needs no packing. */
struct iccl_call iccl_cut_piece(const struct iccl_team *team, const struct iccl_call *call,
                                size_t index, size_t *storage)
{
    struct iccl_call piece = *call;
    const size_t step = length(team, call);
    if (call->count <= step)
        return piece;
    piece.count = call->kind == ICCL_ALL_TO_ALL ? 0 : iccl_min(step, call->count - index * step);
    for (enum iccl_side side = 0; side < ICCL_SIDES; side++) {
        if (is_split(call, side)) {
            size_t *counts = storage, *offsets = storage + team->size;
            for (int rank = 0; rank < team->size; rank++) {
                struct iccl_range slice =
                    iccl_range_slice(elements(team, call, side, rank), step, index);
                counts[rank] = slice.count;
                offsets[rank] = slice.count ? slice.offset : 0;
            }
            *(side == ICCL_INPUT ? &piece.send_blocks : &piece.recv_blocks) =
                (struct iccl_blocks){counts, offsets};
            storage += 2 * team->size;
        } else if (is_used(call, side, team->rank)) {
            size_t start = iccl_range_slice(elements(team, call, side, 0), step, index).offset;
            iccl_side_point(&piece, side,
                            iccl_side_buffer(call, side) + start * iccl_type_size(call->type));
        }
    }
    return piece;
}
