#include "backends/stage/round.h"

#include <string.h>

#include "common/util/types.h"

infinicclResult_t iccl_round_pin(struct iccl_round *round, const struct iccl_team *team)
{
    if (round->pinned)
        return infinicclSuccess;
    void *memory;
    ICCL_TRY(team->device->ops->allocate_pinned(team->device, ICCL_SIDES * iccl_cut_bound(team),
                                                &memory));
    round->pinned = memory;
    return infinicclSuccess;
}

bool iccl_side_on_device(const struct iccl_team *team, const struct iccl_call *call,
                         enum iccl_side side)
{
    for (int block = 0; block < iccl_side_blocks(team, call, side); block++) {
        struct iccl_range range = iccl_side_block(team, call, side, block);
        if (range.count)
            return team->device->ops->owns(team->device,
                                           iccl_side_buffer(call, side) + range.offset);
    }
    return false;
}

infinicclResult_t iccl_round_copy(struct iccl_round *round, const struct iccl_team *team,
                                  enum iccl_side side)
{
    const struct iccl_device *device = team->device;
    if (!round->transfer_counts[side] && !(side == ICCL_INPUT && round->awaits_stream))
        return infinicclSuccess;
    if (!round->event)
        ICCL_TRY(device->ops->event_create(device, &round->event));
    round->copying = true;
    for (int i = 0; i < round->transfer_counts[side]; i++) {
        const struct iccl_transfer *transfer = &round->transfers[side][i];
        char *pinned = round->pinned + transfer->offset;
        if (side == ICCL_INPUT) {
            ICCL_TRY(device->ops->copy(device, pinned, transfer->device, transfer->bytes,
                                       ICCL_TO_HOST, round->stream));
            continue;
        }
        if (transfer->mirror)
            memcpy(pinned, transfer->mirror, transfer->bytes);
        ICCL_TRY(device->ops->copy(device, transfer->device, pinned, transfer->bytes,
                                   ICCL_TO_DEVICE, round->stream));
    }
    return device->ops->event_record(device, round->event, round->stream);
}

infinicclResult_t iccl_round_query(struct iccl_round *round, const struct iccl_team *team)
{
    if (round->copying)
        ICCL_TRY(team->device->ops->event_query(team->device, round->event));
    round->copying = false;
    return infinicclSuccess;
}

/* Packs the side's blocks into its half of the pinned buffer, and points the piece there. */
static void pack(struct iccl_round *round, const struct iccl_team *team, enum iccl_side side)
{
    struct iccl_call *piece = &round->piece;
    struct iccl_blocks *blocks = side == ICCL_INPUT ? &piece->send_blocks : &piece->recv_blocks;
    size_t *offsets = round->storage + (size_t)(4 + side) * team->size;
    const size_t start = side * iccl_cut_bound(team);
    struct iccl_transfer *last = NULL;
    size_t used = 0;
    for (int block = 0; block < iccl_side_blocks(team, piece, side); block++) {
        struct iccl_range range = iccl_side_block(team, piece, side, block);
        char *address = iccl_side_buffer(piece, side) + range.offset;
        if (last && last->device + last->bytes == address) {
            last->bytes += range.count;
        } else if (range.count) {
            last = &round->transfers[side][round->transfer_counts[side]++];
            *last = (struct iccl_transfer){address, NULL, start + used, range.count};
        }
        offsets[block] = range.count ? used / iccl_type_size(piece->type) : 0;
        used += range.count;
    }
    if (blocks->counts)
        blocks->offsets = offsets;
    iccl_side_point(piece, side, round->pinned + start);
}

infinicclResult_t iccl_round_take_piece(struct iccl_round *round, const struct iccl_team *team,
                                        const struct iccl_call *call, size_t index,
                                        const bool on_device[ICCL_SIDES])
{
    round->piece = iccl_cut_piece(team, call, index, round->storage);
    round->calls = &round->piece;
    round->call_count = 1;
    round->stream = call->stream;
    round->awaits_stream = call->kind == ICCL_BARRIER && team->device->count;
    if (on_device[ICCL_INPUT] || on_device[ICCL_OUTPUT])
        ICCL_TRY(iccl_round_pin(round, team));
    if (on_device[ICCL_INPUT])
        pack(round, team, ICCL_INPUT);
    if (call->kind == ICCL_BROADCAST && on_device[ICCL_INPUT] && call->send == call->recv &&
        !iccl_settings_compress(&team->settings))
        round->piece.recv = round->pinned; /* the root has it, unless a codec changes it */
    else if (on_device[ICCL_OUTPUT])
        pack(round, team, ICCL_OUTPUT);
    return infinicclSuccess;
}
