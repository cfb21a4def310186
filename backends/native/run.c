/* From calls to waves, and from waves to the engine. */
#include "backends/native/run.h"

#include <stdlib.h>

#include "backends/native/algorithms/coding.h"
#include "backends/shape.h"
#include "common/trace/meter.h"
#include "common/util/clock.h"
#include "common/util/types.h"

/* Over a wave, while its steps advance, before other calls get their turn. */
#define PASSES 8
#define POLLS 64

/* A Send or Recv is a plan of one step. */
struct iccl_message_run {
    struct iccl_run run;
    struct iccl_step step;
    struct iccl_port port;
};

static __attribute__((cold)) infinicclResult_t connect_peer(struct iccl_native *native, int peer)
{
    iccl_native_lock(native);
    infinicclResult_t result = iccl_net_connect(native->net, peer, &native->links[peer]);
    iccl_native_unlock(native);
    return result;
}

/* The steps before `first` are done already. */
static inline infinicclResult_t attach(struct iccl_native *native, struct iccl_run *run, int first)
{
    for (int i = 0; i < first; i++)
        run->plan.steps[i].ended = true;
    for (int i = first; i < run->plan.step_count; i++) {
        const struct iccl_step *step = &run->plan.steps[i];
        for (int guard = 0; guard < step->guards; guard++)
            run->plan.steps[step->first_guard + guard].is_guard = true;
        for (struct iccl_port *port = step->ports; port < step->ports + step->port_count; port++) {
            if (port->peer < 0)
                continue;
            struct iccl_links *links = &native->links[port->peer];
            if (ICCL_UNLIKELY(!links->in[ICCL_LANE_PAIR]))
                ICCL_TRY(connect_peer(native, port->peer));
            iccl_port_attach(port,
                             (step->action == ICCL_STEP_SEND ? links->out : links->in)[port->lane]);
        }
    }
    run->first = first;
    run->pending = run->plan.step_count - first;
    return infinicclSuccess;
}

/* A small Send never stalls, so it would not otherwise learn of a failure, and would fill memory.
 */
static infinicclResult_t check_message(struct iccl_native *native, const struct iccl_call *call)
{
    ICCL_TRY(iccl_alarm_check(native->node.alarm));
    const int peer = call->root;
    const int local = iccl_native_local_index(native, peer);
    if (call->kind != ICCL_SEND || local < 0 ||
        !iccl_ring_is_neglected((struct iccl_ring_writer *)native->links[peer].out[ICCL_LANE_P2P]))
        return infinicclSuccess;
    const char *fate = iccl_node_gone(&native->node, local);
    return fate ? iccl_fail(infinicclRemoteError,
                            ICCL_RANK_FORMAT
                            " %s, and has left messages unreceived; see that rank's own output",
                            ICCL_RANK(native->backend.team, peer), fate)
                : infinicclSuccess;
}

static infinicclResult_t plan_message(struct iccl_native *native, struct iccl_call *call)
{
    ICCL_TRY(check_message(native, call));
    struct iccl_message_run *message =
        native->spare_message ? native->spare_message : malloc(sizeof *message);
    if (!(call->state = message))
        return iccl_fail_memory();
    native->spare_message = NULL;
    struct iccl_plan *plan = &message->run.plan;
    *plan = (struct iccl_plan){.layout = &native->layout,
                               .call = call,
                               .steps = &message->step,
                               .ports = &message->port,
                               .capacity = 1};
    size_t bytes = call->count * iccl_type_size(call->type);
    if (call->kind == ICCL_RECV) {
        iccl_plan_recv(plan, call->root, ICCL_LANE_P2P, call->recv, bytes);
    } else {
        iccl_plan_send(plan, call->root, ICCL_LANE_P2P, call->send, bytes)->may_cma = true;
        if (native->coder.codec) {
            iccl_code(&message->step, 1);
            iccl_coder_prepare(&native->coder, plan);
        }
    }
    return attach(native, &message->run, 0);
}

static inline infinicclResult_t take_workspace(struct iccl_native *native)
{
    ICCL_TRY(iccl_workspace_take(native->workspaces, &native->collective.plan, &native->workspace));
    native->engine.piece = native->workspace->piece;
    return infinicclSuccess;
}

static inline void give_back_workspace(struct iccl_native *native)
{
    iccl_workspace_give_back(native->workspaces, native->workspace);
    native->workspace = NULL;
}

static inline bool is_large_reduction(const struct iccl_call *call)
{
    return (call->kind == ICCL_ALL_REDUCE || call->kind == ICCL_REDUCE) &&
           call->count > ICCL_PIECE_BYTES;
}

static inline void choose_copy_method(struct iccl_native *native, const struct iccl_call *call)
{
    const size_t bytes = call->count * iccl_type_size(call->type), ranks = native->layout.size;
    if (bytes < ICCL_NONTEMPORAL_FROM || !native->node.tuner.classes || iccl_call_varies(call))
        return;
    const bool gathers = iccl_shape_is_split(call->kind, ICCL_OUTPUT);
    const struct iccl_copy_method method = iccl_copy_tuner_begin(
        &native->node.tuner,
        &(struct iccl_copy_call){call->kind, bytes, gathers ? ranks * bytes : bytes,
                                 native->schedule.defers});
    native->node.mode = method.mode;
    native->engine.by_vectors =
        method.mode == ICCL_RING_CACHED || method.mode == ICCL_RING_NONTEMPORAL;
    if (method.mode != ICCL_RING_UNTUNED)
        native->engine.stream_from = method.streams ? ICCL_PIECE_BYTES : SIZE_MAX;
    if (native->node.tuner.timed)
        native->began = iccl_now();
}

static inline void end_copy_method(struct iccl_native *native)
{
    if (ICCL_UNLIKELY(native->node.tuner.timed))
        iccl_copy_tuner_report(&native->node.tuner, native->began, iccl_now());
    native->node.mode = ICCL_RING_UNTUNED;
    native->engine.by_vectors = false;
    native->engine.stream_from = native->stream_from;
}

/* Chooses the algorithm, and ends the call at once if the fast path can. */
static inline infinicclResult_t plan_collective(struct iccl_native *native, struct iccl_call *call)
{
    struct iccl_plan *plan = &native->collective.plan;
    plan->call = call;
    plan->deterministic = native->backend.team->settings.deterministic && !call->internal;
    if (native->net) {
        native->times_waves = native->net->only_tcp && is_large_reduction(call);
        native->slow_link = (struct iccl_slow_link){0};
        ICCL_TRY(take_workspace(native));
        iccl_coder_begin(&native->coder, plan, native->workspace->parcels);
    }
    iccl_schedule_begin(&native->schedule, plan);
    if (iccl_tracing())
        iccl_meter_name_algorithm(iccl_schedule_name(&native->schedule));
    iccl_rank_status_enter(&native->node.own->status, &call->signature);
    /* A rank that only sends may never stall, and would not otherwise learn of a failure. */
    if (native->schedule.defers)
        ICCL_TRY(iccl_alarm_check(native->node.alarm));
    if (native->net)
        return infinicclSuccess;

    choose_copy_method(native, call);
    call->ended = iccl_native_fast_path(native, call);
    iccl_node_wake_sleepers(&native->node);
    if (call->ended) {
        native->sent_early = 0;
        end_copy_method(native);
        return infinicclSuccess;
    }
    return take_workspace(native);
}

/* The rank for which a call that has done all its steps still has data in the kernel, or -1. */
static inline int find_unsent(const struct iccl_native *native, const struct iccl_run *run)
{
    return native->net && !run->pending &&
                   (run != &native->collective || !native->schedule.algorithm)
               ? iccl_net_find_unsent(native->net, run->plan.call)
               : -1;
}

/* `listens` says whether to take in from the network first. */
static inline infinicclResult_t run_steps(struct iccl_native *native, struct iccl_run *run,
                                          bool listens, bool *moved)
{
    iccl_native_lock(native);
    if (native->net && listens)
        iccl_net_progress(native->net);
    infinicclResult_t result = infinicclSuccess;
    /* The network has handshakes to answer between two pieces of a copy. */
    const int passes = native->net ? 1 : PASSES;
    bool stepped = true;
    for (int pass = 0; pass < passes && stepped && run->pending && result == infinicclSuccess;
         pass++) {
        stepped = false;
        result = iccl_engine_advance(&native->engine, run, &stepped);
        if (stepped)
            iccl_node_wake_sleepers(&native->node);
        *moved |= stepped;
    }
    const bool goes_on = run->pending || find_unsent(native, run) >= 0;
    iccl_native_unlock(native);
    return result == infinicclSuccess && goes_on ? infinicclInProgress : result;
}

static inline infinicclResult_t advance_collective(struct iccl_native *native, bool listens,
                                                   bool *moved)
{
    struct iccl_run *run = &native->collective;
    while (!run->pending && native->schedule.algorithm) {
        iccl_schedule_next(&native->schedule, &run->plan);
        if (run->plan.parcels)
            iccl_coder_prepare(&native->coder, &run->plan);
        else if (native->times_waves)
            iccl_slow_link_begin_wave(&native->slow_link, &run->plan, iccl_now());
        ICCL_TRY(attach(native, run, native->sent_early));
        native->sent_early = 0;
        listens = false; /* its sends go first */
        *moved = true;
    }
    ICCL_TRY(run_steps(native, run, listens, moved));
    if (native->schedule.algorithm)
        return infinicclInProgress;
    end_copy_method(native);
    give_back_workspace(native);
    return infinicclSuccess;
}

static inline infinicclResult_t advance(struct iccl_native *native, struct iccl_call *call,
                                        bool listens, bool *moved)
{
    struct iccl_message_run *message = call->state;
    ICCL_TRY(message ? run_steps(native, &message->run, listens, moved)
                     : advance_collective(native, listens, moved));
    if (message) {
        free(native->spare_message);
        native->spare_message = message;
        call->state = NULL;
    }
    /* Or a rank that makes no further call would seem to wait still. */
    if (ICCL_UNLIKELY(native->node.own->status.stalled_at))
        native->node.own->status.stalled_at = 0;
    return infinicclSuccess;
}

/*
 * A small collective between nodes is often over within a few polls, and then needs no request.
 * Only the loop may take in messages on which the progress thread sleeps.
 */
static inline int polls_at_once(const struct iccl_native *native, const struct iccl_call *call)
{
    return native->net && !call->async && !call->state && !native->backend.running &&
                   call->count * iccl_type_size(call->type) <= ICCL_PIECE_BYTES &&
                   !native->backend.team->oversubscribed && !*native->net->awaited
               ? POLLS
               : 0;
}

infinicclResult_t iccl_native_begin(struct iccl_backend *backend, struct iccl_call *call)
{
    struct iccl_native *native = (struct iccl_native *)backend;
    if (native->net && ICCL_UNLIKELY(!iccl_coder_is_current(&native->coder))) {
        iccl_native_lock(native);
        infinicclResult_t result = iccl_coder_update(&native->coder);
        iccl_native_unlock(native);
        ICCL_TRY(result);
    }
    ICCL_TRY(iccl_kind_is_collective(call->kind) ? plan_collective(native, call)
                                                 : plan_message(native, call));
    if (call->ended)
        return infinicclSuccess;
    infinicclResult_t result = advance(native, call, false, &(bool){false});
    for (int polls = result == infinicclInProgress ? polls_at_once(native, call) : 0;
         polls && result == infinicclInProgress; polls--)
        result = advance(native, call, true, &(bool){false});
    call->ended = result == infinicclSuccess;
    return result == infinicclInProgress ? infinicclSuccess : result;
}

infinicclResult_t iccl_native_advance(struct iccl_backend *backend, struct iccl_call *call,
                                      bool *moved)
{
    return advance((struct iccl_native *)backend, call, call == backend->running, moved);
}

static const struct iccl_run *run_of(const struct iccl_native *native, const struct iccl_call *call)
{
    return call->state ? &((struct iccl_message_run *)call->state)->run : &native->collective;
}

static int find_any_unsent(const struct iccl_native *native)
{
    int rank = -1;
    for (const struct iccl_call *call = native->backend.running; call && rank < 0;
         call = call->next)
        rank = find_unsent(native, run_of(native, call));
    return rank;
}

int iccl_native_blockers(const struct iccl_native *native, int ranks[ICCL_BLOCKERS_MAX])
{
    int count = iccl_engine_blockers(&native->collective, ranks, 0, ICCL_BLOCKERS_MAX);
    for (const struct iccl_call *call = native->backend.running; call; call = call->next)
        if (call->state)
            count = iccl_engine_blockers(run_of(native, call), ranks, count, ICCL_BLOCKERS_MAX);
    if (count < ICCL_BLOCKERS_MAX && (ranks[count] = find_any_unsent(native)) >= 0)
        count++;
    return count;
}

/* What comes from other nodes wakes the thread through the context. */
bool iccl_native_arm(struct iccl_backend *backend)
{
    struct iccl_native *native = (struct iccl_native *)backend;
    int ranks[ICCL_BLOCKERS_MAX];
    uint64_t doorbell = iccl_context_doorbell();
    iccl_native_lock(native);
    int count = iccl_native_blockers(native, ranks);
    const bool has_unsent = find_any_unsent(native) >= 0; /* its leaving is no event */
    iccl_native_unlock(native);
    for (int i = 0; i < count; i++) {
        int local = iccl_native_local_index(native, ranks[i]);
        if (local >= 0)
            iccl_node_ask_to_wake(&native->node, local, doorbell);
    }
    if (native->collective.pending && !backend->running->next)
        backend->team->network_nap = native->slow_link.nap;
    return count < ICCL_BLOCKERS_MAX && !has_unsent;
}

void iccl_native_drop_calls(struct iccl_native *native)
{
    for (struct iccl_call *call = native->backend.running; call; call = call->next) {
        free(call->state);
        call->state = NULL;
    }
    free(native->spare_message);
    native->spare_message = NULL;
    give_back_workspace(native);
}
