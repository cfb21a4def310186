/*
 * The pipeline. While the inner backend works on one round, the next is copied from the device and
 * the one before it to the device.
 */
#include "backends/stage/stage.h"

#include <stdlib.h>
#include <string.h>

#include "backends/stage/mirror.h"

#define ROUNDS 3

struct stage {
    struct iccl_backend backend;
    struct iccl_backend_ops ops; /* under the inner backend's name */
    struct iccl_backend *inner;

    const struct iccl_call *first; /* of the batch */
    enum { DIRECT, PIECES, MIRRORED } mode;
    struct iccl_mirror mirror;
    /* In PIECES, what the next round takes. */
    const struct iccl_call *call, *end;
    size_t piece;
    bool on_device[ICCL_SIDES];

    /* How many of the batch's rounds have passed each step. */
    size_t planned, worked, retired;
    struct iccl_round rounds[ROUNDS];
};

static infinicclResult_t enter(const struct iccl_team *team, int *previous)
{
    return iccl_device_enter(team->device, team->members[team->rank]->device_index, previous);
}

static void leave(const struct iccl_team *team, int previous)
{
    iccl_device_leave(team->device, team->members[team->rank]->device_index, previous);
}

static infinicclResult_t start_inner(struct stage *stage, const struct iccl_call *calls, int count)
{
    return iccl_backend_start(stage->inner, (struct iccl_call *)calls, count);
}

static infinicclResult_t poll_inner(struct stage *stage, bool *moved)
{
    return iccl_backend_poll(stage->inner, moved);
}

static bool needs_mirror(const struct iccl_team *team, const struct iccl_call *calls, int count)
{
    for (const struct iccl_call *call = calls; call < calls + count; call++) {
        if (!iccl_kind_is_collective(call->kind) && count > 1)
            return true;
        if (call->kind == ICCL_ALL_TO_ALL && iccl_call_varies(call) &&
            iccl_max(iccl_side_bytes(team, call, ICCL_INPUT),
                     iccl_side_bytes(team, call, ICCL_OUTPUT)) > iccl_cut_bound(team))
            return true;
    }
    return false;
}

static void begin_call(struct stage *stage, const struct iccl_call *call)
{
    stage->call = call;
    stage->piece = 0;
    for (enum iccl_side side = 0; side < ICCL_SIDES && call < stage->end; side++)
        stage->on_device[side] = iccl_side_on_device(stage->backend.team, call, side);
}

static infinicclResult_t begin(struct stage *stage, const struct iccl_call *calls, int count)
{
    const struct iccl_team *team = stage->backend.team;
    stage->first = calls;
    stage->end = calls + count;
    stage->planned = stage->worked = stage->retired = 0;
    stage->mode = needs_mirror(team, calls, count) ? MIRRORED : PIECES;
    if (stage->mode == MIRRORED)
        return iccl_mirror_plan(&stage->mirror, team, calls, count);
    begin_call(stage, calls);
    if (count != 1 || stage->on_device[ICCL_INPUT] || stage->on_device[ICCL_OUTPUT] ||
        calls->kind == ICCL_BARRIER || iccl_cut_count(team, calls) > 1)
        return infinicclSuccess;
    stage->mode = DIRECT;
    stage->rounds->piece = *calls;
    return start_inner(stage, &stage->rounds->piece, 1);
}

static infinicclResult_t stage_start(struct iccl_backend *backend, struct iccl_call *calls)
{
    const int count = calls->group;
    int previous;
    ICCL_TRY(enter(backend->team, &previous));
    infinicclResult_t result = begin((struct stage *)backend, calls, count);
    leave(backend->team, previous);
    return result;
}

static bool is_all_planned(const struct stage *stage)
{
    return stage->mode == MIRRORED ? stage->mirror.phase == ICCL_MIRROR_DONE
                                   : stage->call == stage->end;
}

/* A call may read what the one before it wrote, so it waits for that one's last round. */
static bool can_plan(const struct stage *stage)
{
    size_t limit = stage->mode == PIECES && !stage->piece ? 1 : ROUNDS;
    return !is_all_planned(stage) && stage->planned - stage->retired < limit;
}

static infinicclResult_t plan(struct stage *stage, struct iccl_round *round)
{
    const struct iccl_team *team = stage->backend.team;
    round->transfer_counts[ICCL_INPUT] = round->transfer_counts[ICCL_OUTPUT] = 0;
    round->call_count = 0;
    round->awaits_stream = false;
    if (stage->mode == MIRRORED) {
        ICCL_TRY(iccl_mirror_next(&stage->mirror, team, round));
    } else {
        ICCL_TRY(iccl_round_take_piece(round, team, stage->call, stage->piece, stage->on_device));
        if (++stage->piece == iccl_cut_count(team, stage->call))
            begin_call(stage, stage->call + 1);
    }
    return iccl_round_copy(round, team, ICCL_INPUT);
}

static infinicclResult_t work(struct stage *stage, struct iccl_round *round, bool *moved)
{
    if (!stage->inner->running) {
        ICCL_TRY(iccl_round_query(round, stage->backend.team));
        *moved = true;
        for (int i = 0; i < round->transfer_counts[ICCL_INPUT]; i++) {
            const struct iccl_transfer *transfer = &round->transfers[ICCL_INPUT][i];
            if (transfer->mirror)
                memcpy(transfer->mirror, round->pinned + transfer->offset, transfer->bytes);
        }
        if (round->call_count)
            ICCL_TRY(start_inner(stage, round->calls, round->call_count));
    }
    ICCL_TRY(poll_inner(stage, moved));
    ICCL_TRY(iccl_round_copy(round, stage->backend.team, ICCL_OUTPUT));
    stage->worked++;
    *moved = true;
    return infinicclSuccess;
}

static infinicclResult_t retire(struct stage *stage, bool *moved)
{
    for (; stage->retired < stage->worked; stage->retired++) {
        ICCL_TRY(iccl_round_query(&stage->rounds[stage->retired % ROUNDS], stage->backend.team));
        *moved = true;
    }
    return infinicclSuccess;
}

static bool has_failed(infinicclResult_t result)
{
    return result != infinicclSuccess && result != infinicclInProgress;
}

static infinicclResult_t advance(struct stage *stage, bool *moved)
{
    for (; can_plan(stage); stage->planned++) {
        ICCL_TRY(plan(stage, &stage->rounds[stage->planned % ROUNDS]));
        *moved = true;
    }
    infinicclResult_t result = infinicclSuccess;
    if (stage->worked < stage->planned)
        result = work(stage, &stage->rounds[stage->worked % ROUNDS], moved);
    if (has_failed(result))
        return result;
    ICCL_TRY(retire(stage, moved));
    return is_all_planned(stage) && stage->retired == stage->planned ? infinicclSuccess
                                                                     : infinicclInProgress;
}

static infinicclResult_t stage_poll(struct iccl_backend *backend, struct iccl_call *calls,
                                    bool *moved)
{
    (void)calls;
    struct stage *stage = (struct stage *)backend;
    if (stage->mode == DIRECT)
        return poll_inner(stage, moved);
    int previous;
    ICCL_TRY(enter(backend->team, &previous));
    infinicclResult_t result = advance(stage, moved);
    leave(backend->team, previous);
    return result;
}

static infinicclResult_t stage_inspect(struct iccl_backend *backend, const struct iccl_stall *stall)
{
    struct stage *stage = (struct stage *)backend;
    struct iccl_backend *inner = stage->inner;
    ICCL_TRY(iccl_backend_inspect(inner, stall));
    if (!stall || !stall->expired)
        return infinicclSuccess;
    const struct iccl_team *team = backend->team;
    const struct iccl_call *call =
        stage->mode == PIECES ? &stage->rounds[stage->retired % ROUNDS].piece : stage->first;
    char timeout[ICCL_SETTING_VALUE_MAX];
    iccl_setting_format(iccl_setting_find("timeout"), &team->settings, timeout);
    return iccl_fail(infinicclRemoteError,
                     "%s timed out after %s: the stream of " ICCL_RANK_FORMAT
                     " has not finished the work that comes before it; if that work is only slow, "
                     "raise --iccl-timeout",
                     iccl_signature_name(&call->signature).text, timeout,
                     ICCL_RANK(team, team->rank));
}

static void stage_fail(struct iccl_backend *backend, infinicclResult_t error, const char *message)
{
    iccl_error_record("%s", message);
    iccl_backend_fail(((struct stage *)backend)->inner, error);
}

/*
 * After a failure the pinned buffers stay allocated: a copy may still be queued, and to free them
 * would wait for a stream that may never finish.
 */
static void release_rounds(struct stage *stage)
{
    const struct iccl_team *team = stage->backend.team;
    const struct iccl_device *device = team->device;
    int previous;
    if (enter(team, &previous) != infinicclSuccess)
        return;
    for (struct iccl_round *round = stage->rounds; round < stage->rounds + ROUNDS; round++) {
        if (round->event)
            device->ops->event_destroy(device, round->event);
        if (round->pinned && stage->backend.error == infinicclSuccess && !team->aborted)
            device->ops->release_pinned(device, round->pinned);
    }
    leave(team, previous);
}

static void stage_close(struct iccl_backend *backend)
{
    struct stage *stage = (struct stage *)backend;
    iccl_backend_close(stage->inner);
    release_rounds(stage);
    for (int i = 0; i < ROUNDS; i++) {
        free(stage->rounds[i].transfers[ICCL_INPUT]);
        free(stage->rounds[i].storage);
    }
    iccl_mirror_release(&stage->mirror);
    free(stage);
}

infinicclResult_t iccl_stage_wrap(struct iccl_backend *inner, struct iccl_backend **out)
{
    infinicclResult_t result = iccl_device_prepare(inner->team->device);
    struct stage *stage = result == infinicclSuccess ? calloc(1, sizeof *stage) : NULL;
    if (!stage) {
        inner->ops->close(inner);
        return result == infinicclSuccess ? iccl_fail_memory() : result;
    }
    stage->ops = (struct iccl_backend_ops){.name = inner->ops->name,
                                           .dispatch = ICCL_GROUPS_IN_TURN,
                                           .begin = stage_start,
                                           .advance = stage_poll,
                                           .inspect = stage_inspect,
                                           .fail = stage_fail,
                                           .close = stage_close};
    stage->backend.ops = &stage->ops;
    stage->backend.team = inner->team;
    stage->backend.diagnosis = inner->diagnosis;
    stage->inner = inner;
    const size_t capacity = iccl_round_capacity(inner->team);
    for (struct iccl_round *round = stage->rounds; round < stage->rounds + ROUNDS; round++) {
        struct iccl_transfer *transfers = calloc(ICCL_SIDES * capacity, sizeof *transfers);
        round->transfers[ICCL_INPUT] = transfers;
        round->storage = calloc(inner->team->size, 6 * sizeof *round->storage);
        if (!transfers || !round->storage) {
            stage_close(&stage->backend);
            return iccl_fail_memory();
        }
        round->transfers[ICCL_OUTPUT] = transfers + capacity;
    }
    *out = &stage->backend;
    return infinicclSuccess;
}
