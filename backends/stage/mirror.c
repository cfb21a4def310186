#include "backends/stage/mirror.h"

#include <limits.h>
#include <stdlib.h>

#define ALIGNMENT 64

/* Device memory that one call reads or writes. An empty part only waits for its stream. */
struct iccl_mirror_part {
    char *device;
    size_t bytes;
    void *stream;
};

/*
 * A run of device addresses and its place in the mirror. Buffers that overlap share one, so calls
 * in place, and calls that read what an earlier one wrote, behave as they do on the host.
 */
struct iccl_mirror_span {
    uintptr_t start, end;
    size_t offset;
};

static infinicclResult_t reserve(struct iccl_mirror_area *area, size_t bytes)
{
    if (bytes <= area->bytes)
        return infinicclSuccess;
    free(area->data);
    area->data = aligned_alloc(ALIGNMENT, iccl_round_up(bytes, ALIGNMENT));
    area->bytes = area->data ? bytes : 0;
    if (!area->data)
        return iccl_fail(infinicclSystemError,
                         "cannot allocate %zu bytes of host memory to stage this group or "
                         "AllToAllV; split it, or give the job more memory",
                         bytes);
    return infinicclSuccess;
}

static void add_part(struct iccl_mirror *mirror, enum iccl_side side, struct iccl_mirror_part part)
{
    struct iccl_mirror_part *parts = mirror->parts[side].data;
    parts[mirror->part_counts[side]++] = part;
}

static void add_side(struct iccl_mirror *mirror, const struct iccl_team *team,
                     const struct iccl_call *call, enum iccl_side side)
{
    char *buffer = iccl_side_buffer(call, side);
    size_t extent = 0;
    for (int block = 0; block < iccl_side_blocks(team, call, side); block++) {
        struct iccl_range range = iccl_side_block(team, call, side, block);
        if (!range.count)
            continue;
        add_part(mirror, side,
                 (struct iccl_mirror_part){buffer + range.offset, range.count, call->stream});
        extent = iccl_max(extent, range.offset + range.count);
    }
    struct iccl_mirror_span *spans = mirror->spans.data;
    spans[mirror->span_count++] =
        (struct iccl_mirror_span){(uintptr_t)buffer, (uintptr_t)buffer + extent, 0};
}

static infinicclResult_t survey(struct iccl_mirror *mirror, const struct iccl_team *team,
                                const struct iccl_call *calls, int count)
{
    mirror->span_count = 0;
    ICCL_TRY(reserve(&mirror->spans, sizeof(struct iccl_mirror_span) * ICCL_SIDES * count));
    for (enum iccl_side side = 0; side < ICCL_SIDES; side++) {
        size_t most = 0;
        for (int i = 0; i < count; i++)
            most += iccl_max(1, iccl_side_blocks(team, &calls[i], side));
        mirror->part_counts[side] = 0;
        ICCL_TRY(reserve(&mirror->parts[side], most * sizeof(struct iccl_mirror_part)));
        for (int i = 0; i < count && team->device->count; i++) {
            if (calls[i].kind == ICCL_BARRIER && side == ICCL_INPUT)
                add_part(mirror, side, (struct iccl_mirror_part){.stream = calls[i].stream});
            else if (iccl_side_on_device(team, &calls[i], side))
                add_side(mirror, team, &calls[i], side);
        }
    }
    return infinicclSuccess;
}

static int by_start(const void *a, const void *b)
{
    const struct iccl_mirror_span *left = a, *right = b;
    return (left->start > right->start) - (left->start < right->start);
}

static infinicclResult_t lay_out(struct iccl_mirror *mirror)
{
    struct iccl_mirror_span *spans = mirror->spans.data;
    size_t count = 0, bytes = 0;
    qsort(spans, mirror->span_count, sizeof *spans, by_start);
    for (size_t i = 0; i < mirror->span_count; i++) {
        if (count && spans[i].start < spans[count - 1].end)
            spans[count - 1].end = iccl_max(spans[count - 1].end, spans[i].end);
        else
            spans[count++] = spans[i];
    }
    mirror->span_count = count;
    for (size_t i = 0; i < count; i++) {
        spans[i].offset = iccl_round_up(bytes, ALIGNMENT) + spans[i].start % ALIGNMENT;
        bytes = spans[i].offset + (spans[i].end - spans[i].start);
    }
    return reserve(&mirror->memory, bytes);
}

static int locate(const void *address, const void *element)
{
    const struct iccl_mirror_span *span = element;
    return ((uintptr_t)address >= span->end) - ((uintptr_t)address < span->start);
}

/* Any other address is the host's, and stays. */
static char *translate(const struct iccl_mirror *mirror, const char *address)
{
    const struct iccl_mirror_span *span =
        bsearch(address, mirror->spans.data, mirror->span_count, sizeof *span, locate);
    if (!span)
        return (char *)address;
    return (char *)mirror->memory.data + span->offset + ((uintptr_t)address - span->start);
}

/* The peers may be going piece by piece, so the same pieces are needed here. */
static infinicclResult_t cut(struct iccl_mirror *mirror, const struct iccl_team *team,
                             const struct iccl_call *calls, int count)
{
    size_t total = 0, entries = 1;
    for (int i = 0; i < count; i++) {
        total += iccl_cut_count(team, &calls[i]);
        entries += iccl_cut_count(team, &calls[i]) * iccl_cut_storage(team, &calls[i]);
    }
    if (total > INT_MAX)
        return iccl_fail(infinicclSystemError, "this group is too large to stage; split it");
    ICCL_TRY(reserve(&mirror->pieces, total * sizeof *calls));
    ICCL_TRY(reserve(&mirror->storage, entries * sizeof(size_t)));
    struct iccl_call *piece = mirror->pieces.data;
    size_t *storage = mirror->storage.data;
    for (int i = 0; i < count; i++) {
        struct iccl_call call = calls[i];
        call.send = translate(mirror, call.send);
        call.recv = translate(mirror, call.recv);
        for (size_t index = 0; index < iccl_cut_count(team, &call); index++) {
            *piece++ = iccl_cut_piece(team, &call, index, storage);
            storage += iccl_cut_storage(team, &call);
        }
    }
    mirror->piece_count = (int)total;
    return infinicclSuccess;
}

infinicclResult_t iccl_mirror_plan(struct iccl_mirror *mirror, const struct iccl_team *team,
                                   const struct iccl_call *calls, int count)
{
    mirror->phase = ICCL_MIRROR_LOAD;
    mirror->part = mirror->offset = 0;
    ICCL_TRY(survey(mirror, team, calls, count));
    ICCL_TRY(lay_out(mirror));
    return cut(mirror, team, calls, count);
}

/* Takes as many of the next parts as fit and share a stream. */
static infinicclResult_t take_parts(struct iccl_mirror *mirror, const struct iccl_team *team,
                                    struct iccl_round *round, enum iccl_side side)
{
    const struct iccl_mirror_part *parts = mirror->parts[side].data;
    const size_t room = iccl_cut_bound(team);
    int *count = &round->transfer_counts[side];
    round->stream = parts[mirror->part].stream;
    round->awaits_stream = side == ICCL_INPUT;
    for (size_t used = 0; mirror->part < mirror->part_counts[side];) {
        const struct iccl_mirror_part *part = &parts[mirror->part];
        if (part->stream != round->stream || used == room || *count == iccl_round_capacity(team))
            break;
        size_t bytes = iccl_min(part->bytes - mirror->offset, room - used);
        if (bytes) {
            char *device = part->device + mirror->offset;
            round->transfers[side][(*count)++] =
                (struct iccl_transfer){device, translate(mirror, device), used, bytes};
        }
        used += bytes;
        mirror->offset += bytes;
        if (mirror->offset == part->bytes) {
            mirror->part++;
            mirror->offset = 0;
        }
    }
    return *count ? iccl_round_pin(round, team) : infinicclSuccess;
}

infinicclResult_t iccl_mirror_next(struct iccl_mirror *mirror, const struct iccl_team *team,
                                   struct iccl_round *round)
{
    enum iccl_side side = mirror->phase == ICCL_MIRROR_LOAD ? ICCL_INPUT : ICCL_OUTPUT;
    if (mirror->part < mirror->part_counts[side])
        ICCL_TRY(take_parts(mirror, team, round, side));
    if (mirror->part < mirror->part_counts[side])
        return infinicclSuccess;
    if (side == ICCL_INPUT) {
        round->calls = mirror->pieces.data;
        round->call_count = mirror->piece_count;
    }
    bool stores = side == ICCL_INPUT && mirror->part_counts[ICCL_OUTPUT];
    mirror->phase = stores ? ICCL_MIRROR_STORE : ICCL_MIRROR_DONE;
    mirror->part = 0;
    return infinicclSuccess;
}

void iccl_mirror_release(struct iccl_mirror *mirror)
{
    free(mirror->memory.data);
    free(mirror->spans.data);
    free(mirror->parts[ICCL_INPUT].data);
    free(mirror->parts[ICCL_OUTPUT].data);
    free(mirror->pieces.data);
    free(mirror->storage.data);
}
