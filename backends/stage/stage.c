/*
 * A software pipeline of three stages. In each wave one slice of the call is copied from the
 * device, the one before it runs on the inner backend, and the one before that is copied to the
 * device. A call that is staged whole has all its copies in the first wave and the last.
 */
#include "backends/stage/stage.h"

#include <stdlib.h>

#include "backends/runner.h"
#include "backends/shape.h"
#include "common/util/types.h"

#define SLICE (2 * ICCL_MIB)
/* Each Send and Recv that runs has buffers of its own. */
#define P2P_SLICE (512 * ICCL_KIB)
#define LEAST_BLOCK (4 * ICCL_KIB)
#define ALIGNMENT 256

struct stage {
    struct iccl_runner runner;
    size_t blocks[]; /* the counts and offsets of both sides of a collective's slice */
};

/* The most bytes on one side of a slice, but for AllToAllV. */
static size_t slice_bytes(const struct iccl_team *team)
{
    return iccl_max(SLICE, LEAST_BLOCK * team->size);
}

/* How many elements a slice takes from each block. It depends on nothing that ranks may differ in.
 */
static size_t slice_length(const struct iccl_team *team, const struct iccl_call *call)
{
    /* Here the ranks share no count to cut by. */
    if (call->kind == ICCL_ALL_TO_ALL && iccl_call_varies(call))
        return SIZE_MAX;
    size_t bytes = !iccl_kind_is_collective(call->kind) ? P2P_SLICE
                   : iccl_shape_has_split(call->kind)   ? slice_bytes(team) / team->size
                                                        : SLICE;
    return bytes / LEAST_BLOCK * LEAST_BLOCK / iccl_type_size(call->type);
}

/* A task's cut, and where its slices lie on the host. */
struct cut {
    struct iccl_runner_task *task;
    const struct iccl_team *team;
    const struct iccl_call *call;
    size_t length, slices;
    size_t places;           /* for so many slices */
    size_t room[ICCL_SIDES]; /* in bytes; 0 for a side that is not copied */
};

/* The root of a Broadcast in place has its result already, unless a codec changes it. */
static bool keeps_its_input(const struct iccl_team *team, const struct iccl_call *call)
{
    return call->kind == ICCL_BROADCAST && call->on_device[ICCL_INPUT] &&
           call->send == call->recv &&
           !(iccl_settings_compress(&team->settings) &&
             team->settings.compress_calls == ICCL_COMPRESS_ALL);
}

static struct iccl_range slice_of(const struct cut *cut, enum iccl_call_side side, int block,
                                  size_t index)
{
    return iccl_range_slice(iccl_shape_block(cut->team, cut->call, side, block), cut->length,
                            index);
}

static struct cut cut_of(struct iccl_runner_task *task)
{
    const struct iccl_team *team = task->runner->backend.team;
    const struct iccl_call *call = task->call;
    struct cut cut = {task, team, call, slice_length(team, call), 1, 1, {0}};
    if (call->count > cut.length)
        cut.slices = iccl_divide_up(call->count, cut.length);
    cut.places = call->ordering == ICCL_ON_STREAM_WHOLE ? cut.slices : iccl_min(cut.slices, 2);
    for (enum iccl_call_side side = 0; side < ICCL_SIDES; side++) {
        if (!call->on_device[side] || (side == ICCL_OUTPUT && keeps_its_input(team, call)))
            continue;
        size_t count = 0;
        for (int block = 0; block < iccl_shape_blocks(team, call, side); block++)
            count += slice_of(&cut, side, block, 0).count; /* no later slice is longer */
        cut.room[side] = iccl_round_up(count * iccl_type_size(call->type), ALIGNMENT);
    }
    return cut;
}

/* Slices take turns in the memory, each with its blocks packed. */
static char *place_of(const struct cut *cut, enum iccl_call_side side, size_t index)
{
    return cut->task->memory +
           index % cut->places * (cut->room[ICCL_INPUT] + cut->room[ICCL_OUTPUT]) +
           side * cut->room[ICCL_INPUT];
}

static void copy_slice(const struct cut *cut, enum iccl_call_side side, size_t index)
{
    if (!cut->room[side])
        return;
    char *place = place_of(cut, side, index);
    for (int block = 0; block < iccl_shape_blocks(cut->team, cut->call, side); block++) {
        struct iccl_range range = slice_of(cut, side, block, index);
        iccl_task_copy(cut->task, side, range, place);
        place += range.count * iccl_type_size(cut->call->type);
    }
}

/* A slice of every block is a V call on the same buffer, so host memory needs no packing. */
static char *describe_side(const struct cut *cut, enum iccl_call_side side, size_t index,
                           struct iccl_blocks *blocks)
{
    const struct iccl_call *call = cut->call;
    const size_t ranks = cut->team->size;
    char *buffer = cut->room[side] ? place_of(cut, side, index) : iccl_shape_buffer(call, side);
    if (!iccl_shape_is_split(call->kind, side)) {
        if (!cut->room[side] && iccl_shape_blocks(cut->team, call, side))
            buffer += slice_of(cut, side, 0, index).offset * iccl_type_size(call->type);
    } else if (cut->slices > 1 || (blocks->counts && cut->room[side])) {
        size_t *counts = ((struct stage *)cut->task->runner)->blocks + 2 * ranks * side;
        size_t *offsets = counts + ranks, packed = 0;
        for (int rank = 0; rank < cut->team->size; rank++) {
            struct iccl_range range = slice_of(cut, side, rank, index);
            offsets[rank] = !range.count ? 0 : cut->room[side] ? packed : range.offset;
            packed += counts[rank] = range.count;
        }
        *blocks = (struct iccl_blocks){counts, offsets};
    }
    return buffer;
}

static void run_slice(const struct cut *cut, size_t index)
{
    const struct iccl_call *call = cut->call;
    struct iccl_call *inner = &cut->task->inner;
    iccl_task_derive(cut->task);
    if (cut->slices > 1)
        inner->count = call->kind == ICCL_ALL_TO_ALL
                           ? 0
                           : iccl_min(cut->length, call->count - index * cut->length);
    inner->send = describe_side(cut, ICCL_INPUT, index, &inner->send_blocks);
    inner->recv = keeps_its_input(cut->team, call)
                      ? (char *)inner->send
                      : describe_side(cut, ICCL_OUTPUT, index, &inner->recv_blocks);
    iccl_task_call(cut->task, cut->task->runner->parts[0], inner, 1);
}

static infinicclResult_t begin(struct iccl_runner_task *task)
{
    const struct cut cut = cut_of(task);
    const size_t *room = cut.room;
    const bool follows = iccl_call_follows_stream(task->call);
    if (cut.slices == 1 && !follows)
        return infinicclSuccess;
    task->waves = cut.slices + (follows ? 2 : 0);
    const size_t copies = iccl_shape_has_split(cut.call->kind) ? cut.team->size + 1 : 2;
    /* Pinned memory is kept, and so is not for an AllToAllV of any size. */
    bool pins = iccl_max(room[ICCL_INPUT], room[ICCL_OUTPUT]) <= slice_bytes(cut.team);
    return iccl_task_prepare(task, (int)(iccl_max(cut.places, 2) * copies),
                             pins ? ICCL_LEASE_PINNED : ICCL_LEASE_HOST,
                             cut.places * (room[ICCL_INPUT] + room[ICCL_OUTPUT]));
}

static void write_wave(struct iccl_runner_task *task)
{
    const struct cut cut = cut_of(task);
    /* A call in host memory has nothing to wait for. */
    const size_t wave = task->wave + !iccl_call_follows_stream(cut.call);
    if (wave == 0 && cut.call->kind == ICCL_BARRIER)
        iccl_task_follow_stream(task);
    if (cut.call->ordering == ICCL_ON_STREAM_WHOLE) {
        for (size_t index = 0; index < cut.slices && (wave == 0 || wave > cut.slices); index++)
            copy_slice(&cut, wave ? ICCL_OUTPUT : ICCL_INPUT, index);
    } else {
        if (wave < cut.slices)
            copy_slice(&cut, ICCL_INPUT, wave);
        if (wave >= 2)
            copy_slice(&cut, ICCL_OUTPUT, wave - 2);
    }
    if (wave >= 1 && wave <= cut.slices && !task->plans_stream)
        run_slice(&cut, wave - 1);
}

infinicclResult_t iccl_stage_wrap(struct iccl_backend *inner, struct iccl_backend **out)
{
    static const struct iccl_runner_algorithm staging = {true, begin, write_wave, NULL};
    struct iccl_team *team = inner->team;
    struct stage *stage = calloc(1, sizeof *stage + 4 * sizeof *stage->blocks * team->size);
    if (!stage) {
        iccl_backend_close(inner);
        return iccl_fail_memory();
    }
    struct iccl_runner *runner = &stage->runner;
    runner->parts[0] = inner;
    infinicclResult_t result = iccl_runner_init(runner, team, inner->ops->name, &staging);
    if (result == infinicclSuccess)
        result = iccl_device_prepare(team->device);
    if (result == infinicclSuccess)
        *out = &runner->backend;
    else
        iccl_backend_close(&runner->backend);
    return result;
}
