#include "backends/hybrid/pipeline.h"

#include <stdlib.h>
#include <string.h>

#include "backends/shape.h"
#include "common/util/types.h"

enum pipeline_stage { COLLECT, CONVERGE, DIVERGE, DELIVER, STAGES };

/* One slice of one call. */
struct pipeline_slice {
    struct iccl_pipeline *pipeline;
    struct iccl_runner_task *task;
    const struct iccl_shard_map *map;
    const struct iccl_call *call;
    size_t index, size; /* `size` is of an element */
    int self, home;     /* this rank and its island */
    char *held;         /* the shards of which this rank is the proxy, packed; at a root, all */
    char *owned;        /* its own shard */
    char *terms;        /* that shard from each island */
    struct iccl_range own;
};

static size_t slot_bytes(const struct iccl_shard_map *map)
{
    return map->slice_bytes + map->shard_bytes;
}

static bool find_slice(struct iccl_pipeline *pipeline, struct iccl_runner_task *task, size_t index,
                       enum pipeline_stage stage, struct pipeline_slice *slice)
{
    const struct iccl_shard_map *map = &pipeline->map;
    const struct iccl_call *call = task->call;
    if (index < stage || index - stage >= iccl_shard_map_slices(map, call))
        return false;
    index -= stage;
    const int self = map->team->rank;
    char *slot = task->memory + index % STAGES * slot_bytes(map);
    *slice = (struct pipeline_slice){pipeline,
                                     task,
                                     map,
                                     call,
                                     index,
                                     iccl_type_size(call->type),
                                     self,
                                     map->island_of[self],
                                     slot,
                                     slot + map->slice_bytes,
                                     task->memory + STAGES * slot_bytes(map),
                                     iccl_shard_map_shard(map, call, index, self)};
    return true;
}

static struct iccl_range shard(const struct pipeline_slice *slice, int owner)
{
    return iccl_shard_map_shard(slice->map, slice->call, slice->index, owner);
}

/* All of a slice of a Broadcast or Reduce, in the user's buffer. Rank 0's shard comes first. */
static struct iccl_range whole(const struct pipeline_slice *slice)
{
    struct iccl_range all = {shard(slice, 0).offset, 0};
    for (int owner = 0; owner < slice->map->team->size; owner++)
        all.count += shard(slice, owner).count;
    return all;
}

/* Where this rank's shard lies in the buffer that has only its own block. */
static struct iccl_range own_range(const struct pipeline_slice *slice, enum iccl_call_side split)
{
    size_t start = iccl_shape_block(slice->map->team, slice->call, split, slice->self).offset;
    return (struct iccl_range){slice->own.offset - start, slice->own.count};
}

static void derive(const struct pipeline_slice *slice, struct iccl_call *inner, enum iccl_kind kind,
                   const char *send, char *recv)
{
    iccl_call_derive(inner, slice->call, kind, send, recv);
    inner->op = iccl_call_partial_op(slice->call);
    inner->stream = slice->task->side.stream;
}

/* A Reduce to each shard's proxy, or a Broadcast from it. */
static void within_island(const struct pipeline_slice *slice, enum iccl_kind kind)
{
    struct iccl_pipeline *pipeline = slice->pipeline;
    char *held = slice->held;
    for (int owner = 0; owner < slice->map->team->size; owner++) {
        struct iccl_range range = shard(slice, owner);
        if (!range.count)
            continue;
        size_t offset = range.offset * slice->size;
        struct iccl_call *call = &pipeline->island_calls[pipeline->island_count++];
        if (kind == ICCL_REDUCE)
            derive(slice, call, kind, slice->call->send + offset, held);
        else
            derive(slice, call, kind, held, slice->call->recv + offset);
        const enum iccl_call_side users = kind == ICCL_REDUCE ? ICCL_INPUT : ICCL_OUTPUT;
        call->on_device[users] = slice->call->on_device[users];
        call->count = range.count;
        call->root = iccl_shard_map_proxy(slice->map, slice->home, owner);
        if (call->root == slice->self)
            held += range.count * slice->size;
        /* The CPU ranks have a team of their own. */
        if (slice->map->team->device->id == ICCL_DEVICE_CPU)
            call->root = slice->map->place[call->root];
    }
}

/* Arrays for one side of a cross call, with every block empty. */
struct cross_side {
    size_t *counts, *offsets;
};

static void cross(const struct pipeline_slice *slice, const char *send, char *recv,
                  struct cross_side *out, struct cross_side *in)
{
    struct iccl_pipeline *pipeline = slice->pipeline;
    const size_t ranks = slice->map->team->size;
    size_t *storage = pipeline->blocks + 4 * ranks * pipeline->cross_count;
    memset(storage, 0, 4 * ranks * sizeof *storage);
    *out = (struct cross_side){storage, storage + ranks};
    *in = (struct cross_side){storage + 2 * ranks, storage + 3 * ranks};
    struct iccl_call *call = &pipeline->cross_calls[pipeline->cross_count++];
    derive(slice, call, ICCL_ALL_TO_ALL, send, recv);
    call->send_blocks = (struct iccl_blocks){out->counts, out->offsets};
    call->recv_blocks = (struct iccl_blocks){in->counts, in->offsets};
}

/* Between proxies and owners. An owner's terms lie apart; its result is one for all. */
static void pair_with_proxies(const struct pipeline_slice *slice, struct cross_side as_proxy,
                              struct cross_side as_owner, bool apart)
{
    const struct iccl_shard_map *map = slice->map;
    size_t held = 0;
    for (int owner = 0; owner < map->team->size; owner++) {
        if (iccl_shard_map_proxy(map, slice->home, owner) != slice->self)
            continue;
        as_proxy.offsets[owner] = held;
        held += as_proxy.counts[owner] = shard(slice, owner).count;
    }
    for (int island = 0; island < map->count; island++) {
        int proxy = iccl_shard_map_proxy(map, island, slice->self);
        as_owner.counts[proxy] = slice->own.count;
        as_owner.offsets[proxy] = apart ? island * slice->own.count : 0;
    }
}

static void pair_with_root(const struct pipeline_slice *slice, struct cross_side as_root,
                           struct cross_side as_owner)
{
    const int root = slice->call->root;
    const size_t start = shard(slice, 0).offset;
    as_owner.counts[root] = slice->own.count;
    for (int owner = 0; slice->self == root && owner < slice->map->team->size; owner++) {
        struct iccl_range range = shard(slice, owner);
        as_root.counts[owner] = range.count;
        as_root.offsets[owner] = range.offset - start;
    }
}

static void collect(const struct pipeline_slice *slice)
{
    const struct iccl_call *call = slice->call;
    if (iccl_kind_reduces(call->kind))
        within_island(slice, ICCL_REDUCE);
    else if (call->kind == ICCL_ALL_GATHER)
        iccl_task_copy(slice->task, ICCL_INPUT, own_range(slice, ICCL_OUTPUT), slice->owned);
    else if (slice->self == call->root)
        iccl_task_copy(slice->task, ICCL_INPUT, whole(slice), slice->held);
}

static void share_bound(const struct pipeline_slice *slice, enum iccl_crossing crossing)
{
    struct iccl_pipeline *pipeline = slice->pipeline;
    struct iccl_error_share *part = &pipeline->parts[pipeline->cross_count - 1];
    *part = iccl_shard_map_share(slice->map, slice->call, crossing);
    for (int owner = 0; owner < slice->map->team->size; owner++)
        part->longest = iccl_max(part->longest, shard(slice, owner).count);
    pipeline->cross_calls[pipeline->cross_count - 1].part = part;
}

static void converge(const struct pipeline_slice *slice)
{
    struct cross_side out, in;
    if (iccl_kind_reduces(slice->call->kind)) {
        cross(slice, slice->held, slice->terms, &out, &in);
        pair_with_proxies(slice, out, in, true);
        share_bound(slice, ICCL_TO_OWNER);
    } else if (slice->call->kind == ICCL_BROADCAST) {
        cross(slice, slice->held, slice->owned, &out, &in);
        pair_with_root(slice, out, in);
        share_bound(slice, ICCL_TO_OWNER);
    }
}

static void diverge(const struct pipeline_slice *slice)
{
    struct cross_side out, in;
    if (slice->call->kind == ICCL_REDUCE_SCATTER)
        return;
    cross(slice, slice->owned, slice->held, &out, &in);
    share_bound(slice, ICCL_FROM_OWNER);
    if (slice->call->kind == ICCL_REDUCE)
        pair_with_root(slice, in, out);
    else
        pair_with_proxies(slice, in, out, false);
}

static void deliver(const struct pipeline_slice *slice)
{
    const struct iccl_call *call = slice->call;
    if (call->kind == ICCL_REDUCE_SCATTER)
        iccl_task_copy(slice->task, ICCL_OUTPUT, own_range(slice, ICCL_INPUT), slice->owned);
    else if (call->kind != ICCL_REDUCE)
        within_island(slice, ICCL_BROADCAST);
    else if (slice->self == call->root)
        iccl_task_copy(slice->task, ICCL_OUTPUT, whole(slice), slice->held);
}

size_t iccl_pipeline_steps(const struct iccl_pipeline *pipeline, const struct iccl_call *call)
{
    size_t slices = iccl_shard_map_slices(&pipeline->map, call);
    return slices ? slices + STAGES - 1 : 0;
}

infinicclResult_t iccl_pipeline_prepare(const struct iccl_pipeline *pipeline,
                                        struct iccl_runner_task *task)
{
    const struct iccl_shard_map *map = &pipeline->map;
    /* Two copies, two calls, and a fence with a reduction and its terms. */
    return iccl_task_prepare(task, 6 + map->count, ICCL_LEASE_PINNED,
                             STAGES * slot_bytes(map) + map->count * map->shard_bytes);
}

void iccl_pipeline_write(struct iccl_pipeline *pipeline, struct iccl_runner_task *task,
                         size_t index)
{
    static void (*const stages[STAGES])(const struct pipeline_slice *) = {collect, converge,
                                                                          diverge, deliver};
    struct iccl_backend *const *parts = task->runner->parts;
    struct pipeline_slice slice;
    pipeline->island_count = pipeline->cross_count = 0;
    for (enum pipeline_stage stage = 0; stage < STAGES; stage++)
        if (!(task->plans_stream && (stage == CONVERGE || stage == DIVERGE)) &&
            find_slice(pipeline, task, index, stage, &slice))
            stages[stage](&slice);
    if (pipeline->cross_count)
        iccl_task_call(task, parts[ICCL_PART_CROSS], pipeline->cross_calls, pipeline->cross_count);
    if (pipeline->island_count)
        iccl_task_call(task, parts[ICCL_PART_ISLAND], pipeline->island_calls,
                       pipeline->island_count);
    if (iccl_kind_reduces(task->call->kind) && find_slice(pipeline, task, index, CONVERGE, &slice))
        iccl_task_reduce(task, slice.owned, slice.own.count, slice.terms,
                         slice.own.count * slice.size, pipeline->map.count);
}

infinicclResult_t iccl_pipeline_init(struct iccl_pipeline *pipeline, const struct iccl_team *team)
{
    ICCL_TRY(iccl_shard_map_init(&pipeline->map, team));
    pipeline->island_calls = calloc(team->size, 2 * sizeof *pipeline->island_calls);
    pipeline->blocks =
        calloc(team->size, ICCL_LENGTH(pipeline->cross_calls) * 4 * sizeof *pipeline->blocks);
    return pipeline->island_calls && pipeline->blocks ? infinicclSuccess : iccl_fail_memory();
}

void iccl_pipeline_release(struct iccl_pipeline *pipeline)
{
    free(pipeline->island_calls);
    free(pipeline->blocks);
    iccl_shard_map_release(&pipeline->map);
}
