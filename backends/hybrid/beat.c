#include "backends/hybrid/beat.h"

#include <string.h>

#include "common/util/types.h"
#include "devices/cpu/kernels/kernels.h"

enum stage { COLLECT, CONVERGE, DIVERGE, DELIVER };

/* One slice of one call. */
struct slice {
    struct iccl_beat *beat;
    const struct iccl_chart *chart;
    const struct iccl_call *call;
    size_t index, size; /* `size` is of an element */
    int self, home;     /* this rank and its island */
    char *held;         /* the shards of which this rank is the proxy, packed; at a root, all */
    char *owned;        /* its own shard */
    char *terms;        /* that shard from each island */
    struct iccl_range own;
};

static size_t slot_bytes(const struct iccl_chart *chart)
{
    return chart->slice_bytes + chart->shard_bytes;
}

static bool find_slice(const struct iccl_beat *beat, const struct iccl_call *call, size_t index,
                       enum stage stage, struct slice *slice)
{
    const struct iccl_chart *chart = &beat->chart;
    if (index < stage || index - stage >= iccl_chart_slices(chart, call))
        return false;
    index -= stage;
    const int self = chart->team->rank;
    char *slot = beat->memory + index % ICCL_BEAT_STAGES * slot_bytes(chart);
    *slice = (struct slice){(struct iccl_beat *)beat,
                            chart,
                            call,
                            index,
                            iccl_type_size(call->type),
                            self,
                            iccl_chart_island(chart, self),
                            slot,
                            slot + chart->slice_bytes,
                            beat->memory + ICCL_BEAT_STAGES * slot_bytes(chart),
                            iccl_chart_shard(chart, call, index, self)};
    return true;
}

static struct iccl_range shard(const struct slice *slice, int owner)
{
    return iccl_chart_shard(slice->chart, slice->call, slice->index, owner);
}

/* All of a slice of a Broadcast or Reduce, in the user's buffer. Rank 0's shard comes first. */
static struct iccl_range whole(const struct slice *slice)
{
    struct iccl_range all = {shard(slice, 0).offset, 0};
    for (int owner = 0; owner < slice->chart->team->size; owner++)
        all.count += shard(slice, owner).count;
    return all;
}

/* Where this rank's shard lies in the buffer that has only its own block. */
static struct iccl_range own_piece(const struct slice *slice, const struct iccl_blocks *blocks)
{
    size_t start = iccl_call_block(slice->call, blocks, slice->self).offset;
    return (struct iccl_range){slice->own.offset - start, slice->own.count};
}

/* Between `ours` and a range of the user's send buffer, or to that of its receive buffer. */
static infinicclResult_t copy(const struct slice *slice, char *ours, struct iccl_range range,
                              enum iccl_direction direction)
{
    const struct iccl_device *device = slice->chart->team->device;
    const size_t offset = range.offset * slice->size, bytes = range.count * slice->size;
    if (!bytes)
        return infinicclSuccess;
    const bool in = direction == ICCL_TO_HOST;
    const char *from = in ? slice->call->send + offset : ours;
    char *to = in ? ours : slice->call->recv + offset;
    if (device->ops->owns(device, in ? from : to))
        return device->ops->copy(device, to, from, bytes, direction, slice->beat->stream);
    memcpy(to, from, bytes);
    return infinicclSuccess;
}

/* Inner calls bear the user's signature, so that a mismatch is told in the user's terms. */
static struct iccl_call inner(const struct slice *slice, enum iccl_kind kind, const char *send,
                              char *recv)
{
    const struct iccl_call *call = slice->call;
    return (struct iccl_call){.kind = kind,
                              .type = call->type,
                              .op = call->op == infinicclAvg ? infinicclSum : call->op,
                              .send = send,
                              .recv = recv,
                              .stream = slice->beat->stream,
                              .signature = call->signature};
}

/* A Reduce to each shard's proxy, or a Broadcast from it. */
static void within_island(const struct slice *slice, enum iccl_kind kind)
{
    struct iccl_beat *beat = slice->beat;
    char *held = slice->held;
    for (int owner = 0; owner < slice->chart->team->size; owner++) {
        struct iccl_range range = shard(slice, owner);
        if (!range.count)
            continue;
        size_t offset = range.offset * slice->size;
        struct iccl_call *call = &beat->island_calls[beat->island_count++];
        *call = kind == ICCL_REDUCE ? inner(slice, kind, slice->call->send + offset, held)
                                    : inner(slice, kind, held, slice->call->recv + offset);
        call->count = range.count;
        call->root = iccl_chart_proxy(slice->chart, slice->home, owner);
        if (call->root == slice->self)
            held += range.count * slice->size;
    }
}

/* Arrays for one side of a cross call, with every block empty. */
struct side {
    size_t *counts, *offsets;
};

static struct iccl_call *cross(const struct slice *slice, const char *send, char *recv,
                               struct side *out, struct side *in)
{
    struct iccl_beat *beat = slice->beat;
    const size_t ranks = slice->chart->team->size;
    size_t *storage = beat->blocks + 4 * ranks * beat->cross_count;
    memset(storage, 0, 4 * ranks * sizeof *storage);
    *out = (struct side){storage, storage + ranks};
    *in = (struct side){storage + 2 * ranks, storage + 3 * ranks};
    struct iccl_call *call = &beat->cross_calls[beat->cross_count++];
    *call = inner(slice, ICCL_ALL_TO_ALL, send, recv);
    call->send_blocks = (struct iccl_blocks){out->counts, out->offsets};
    call->recv_blocks = (struct iccl_blocks){in->counts, in->offsets};
    return call;
}

/* Between proxies and owners. An owner's terms lie apart; its result is one for all. */
static void pair_with_proxies(const struct slice *slice, struct side as_proxy, struct side as_owner,
                              bool apart)
{
    const struct iccl_chart *chart = slice->chart;
    size_t held = 0;
    for (int owner = 0; owner < chart->team->size; owner++) {
        if (iccl_chart_proxy(chart, slice->home, owner) != slice->self)
            continue;
        as_proxy.offsets[owner] = held;
        held += as_proxy.counts[owner] = shard(slice, owner).count;
    }
    for (int island = 0; island < chart->count; island++) {
        int proxy = iccl_chart_proxy(chart, island, slice->self);
        as_owner.counts[proxy] = slice->own.count;
        as_owner.offsets[proxy] = apart ? island * slice->own.count : 0;
    }
}

static void pair_with_root(const struct slice *slice, struct side as_root, struct side as_owner)
{
    const int root = slice->call->root;
    const size_t start = shard(slice, 0).offset;
    as_owner.counts[root] = slice->own.count;
    for (int owner = 0; slice->self == root && owner < slice->chart->team->size; owner++) {
        struct iccl_range range = shard(slice, owner);
        as_root.counts[owner] = range.count;
        as_root.offsets[owner] = range.offset - start;
    }
}

static infinicclResult_t collect(const struct slice *slice)
{
    const struct iccl_call *call = slice->call;
    if (iccl_kind_reduces(call->kind))
        within_island(slice, ICCL_REDUCE);
    else if (call->kind == ICCL_ALL_GATHER)
        return copy(slice, slice->owned, own_piece(slice, &call->recv_blocks), ICCL_TO_HOST);
    else if (slice->self == call->root)
        return copy(slice, slice->held, whole(slice), ICCL_TO_HOST);
    return infinicclSuccess;
}

/* Splits a lossy codec's bound between the two crossings, and the first half among the terms. */
static void share_bound(const struct slice *slice, enum stage stage)
{
    const struct iccl_call *call = slice->call;
    const struct iccl_chart *chart = slice->chart;
    struct iccl_beat *beat = slice->beat;
    struct iccl_part *part = &beat->parts[beat->cross_count - 1];
    bool crosses_once = call->kind == ICCL_REDUCE_SCATTER || call->kind == ICCL_ALL_GATHER;
    bool sums =
        iccl_kind_reduces(call->kind) && (call->op == infinicclSum || call->op == infinicclAvg);
    *part = (struct iccl_part){crosses_once ? 1 : 0.5, 1,
                               stage == DIVERGE && call->kind != ICCL_REDUCE};
    if (sums && stage == CONVERGE) {
        part->share *= (call->op == infinicclAvg ? chart->team->size : 1) / (double)chart->count;
        part->spread = chart->islands[slice->home].size;
    } else if (sums && call->op == infinicclSum) {
        part->spread = chart->team->size;
    }
    beat->cross_calls[beat->cross_count - 1].part = part;
}

static void converge(const struct slice *slice)
{
    struct side out, in;
    if (iccl_kind_reduces(slice->call->kind)) {
        cross(slice, slice->held, slice->terms, &out, &in);
        pair_with_proxies(slice, out, in, true);
        share_bound(slice, CONVERGE);
    } else if (slice->call->kind == ICCL_BROADCAST) {
        cross(slice, slice->held, slice->owned, &out, &in);
        pair_with_root(slice, out, in);
        share_bound(slice, CONVERGE);
    }
}

static void diverge(const struct slice *slice)
{
    struct side out, in;
    if (slice->call->kind == ICCL_REDUCE_SCATTER)
        return;
    cross(slice, slice->owned, slice->held, &out, &in);
    share_bound(slice, DIVERGE);
    if (slice->call->kind == ICCL_REDUCE)
        pair_with_root(slice, in, out);
    else
        pair_with_proxies(slice, in, out, false);
}

static infinicclResult_t deliver(const struct slice *slice)
{
    const struct iccl_call *call = slice->call;
    if (call->kind == ICCL_REDUCE_SCATTER)
        return copy(slice, slice->owned, own_piece(slice, &call->send_blocks), ICCL_TO_DEVICE);
    if (call->kind != ICCL_REDUCE)
        within_island(slice, ICCL_BROADCAST);
    else if (slice->self == call->root)
        return copy(slice, slice->held, whole(slice), ICCL_TO_DEVICE);
    return infinicclSuccess;
}

size_t iccl_beats_in(const struct iccl_beat *beat, const struct iccl_call *call)
{
    size_t slices = iccl_chart_slices(&beat->chart, call);
    return slices ? slices + ICCL_BEAT_STAGES - 1 : 0;
}

infinicclResult_t iccl_beat_plan(struct iccl_beat *beat, const struct iccl_call *call, size_t index)
{
    struct slice slice;
    beat->island_count = beat->cross_count = 0;
    if (find_slice(beat, call, index, COLLECT, &slice))
        ICCL_TRY(collect(&slice));
    if (find_slice(beat, call, index, CONVERGE, &slice))
        converge(&slice);
    if (find_slice(beat, call, index, DIVERGE, &slice))
        diverge(&slice);
    return find_slice(beat, call, index, DELIVER, &slice) ? deliver(&slice) : infinicclSuccess;
}

void iccl_beat_reduce(const struct iccl_beat *beat, const struct iccl_call *call, size_t index)
{
    struct slice slice;
    if (!iccl_kind_reduces(call->kind) || !find_slice(beat, call, index, CONVERGE, &slice))
        return;
    const void *terms[ICCL_DEVICES];
    for (int island = 0; island < beat->chart.count; island++)
        terms[island] = slice.terms + island * slice.own.count * slice.size;
    iccl_kernel_set(0)->kernels[call->type][call->op][0](slice.owned, terms, beat->chart.count,
                                                         slice.own.count, beat->chart.team->size);
}

infinicclResult_t iccl_beat_init(struct iccl_beat *beat, const struct iccl_team *team)
{
    const struct iccl_device *device = team->device;
    const struct iccl_chart *chart = &beat->chart;
    ICCL_TRY(iccl_chart_init(&beat->chart, team));
    beat->island_calls = calloc(team->size, 2 * sizeof *beat->island_calls);
    beat->blocks = calloc(team->size, ICCL_LENGTH(beat->cross_calls) * 4 * sizeof *beat->blocks);
    if (!beat->island_calls || !beat->blocks)
        return iccl_fail_memory();
    return device->ops->allocate_pinned(
        device, ICCL_BEAT_STAGES * slot_bytes(chart) + chart->count * chart->shard_bytes,
        (void **)&beat->memory);
}

void iccl_beat_release(struct iccl_beat *beat)
{
    if (beat->memory)
        beat->chart.team->device->ops->release_pinned(beat->chart.team->device, beat->memory);
    free(beat->island_calls);
    free(beat->blocks);
    iccl_chart_release(&beat->chart);
}
