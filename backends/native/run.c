/* From calls to waves, and from waves to the engine. */
#include "backends/native/algorithms/coding.h"
#include "backends/native/state.h"
#include "common/trace/meter.h"
#include "common/util/types.h"

static __attribute__((cold)) infinicclResult_t connect_peer(struct iccl_native *native, int peer)
{
    iccl_native_lock(native);
    infinicclResult_t result = native->net->ops->connect(native->net, peer, &native->links[peer]);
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

static infinicclResult_t plan_p2p(struct iccl_native *native, const struct iccl_call *calls,
                                  int count)
{
    struct iccl_plan *plan = &native->p2p.plan;
    ICCL_TRY(iccl_plan_reserve(plan, count));
    iccl_plan_clear(plan);
    for (plan->call = calls; plan->call < calls + count; plan->call++) {
        const struct iccl_call *call = plan->call;
        size_t bytes = call->count * iccl_type_size(call->type);
        if (call->kind == ICCL_SEND) {
            struct iccl_step *send =
                iccl_plan_send(plan, call->root, ICCL_LANE_P2P, call->send, bytes);
            send->may_cma = true;
            if (native->coder.codec)
                iccl_code(send, 1);
        } else if (call->kind == ICCL_RECV) {
            iccl_plan_recv(plan, call->root, ICCL_LANE_P2P, call->recv, bytes);
        }
    }
    if (native->coder.codec)
        iccl_coder_prepare(&native->coder, plan);
    return attach(native, &native->p2p, 0);
}

static inline void begin(struct iccl_native *native, const struct iccl_call *call)
{
    struct iccl_plan *plan = &native->collective.plan;
    plan->call = call;
    plan->deterministic = native->backend.team->settings.deterministic;
    if (native->net)
        iccl_coder_begin(&native->coder, plan);
    iccl_schedule_begin(&native->schedule, plan);
    if (iccl_tracing())
        iccl_meter_name_algorithm(iccl_schedule_name(&native->schedule));
    iccl_rank_status_enter(native->rank_status, &call->signature);
    size_t bytes = call->count * iccl_type_size(call->type);
    if (bytes >= ICCL_CMA_FROM && !native->net &&
        (call->kind == ICCL_ALL_GATHER ||
         (call->kind == ICCL_ALL_TO_ALL && call->send != call->recv)))
        iccl_cma_begin(&native->node.cma, bytes);
}

static inline bool begin_next_collective(struct iccl_native *native)
{
    while (native->next_call < native->end_call) {
        const struct iccl_call *call = native->next_call++;
        if (iccl_kind_is_collective(call->kind)) {
            begin(native, call);
            return true;
        }
    }
    return false;
}

infinicclResult_t iccl_native_start(struct iccl_backend *backend, struct iccl_call *calls)
{
    const int count = calls->group;
    struct iccl_native *native = (struct iccl_native *)backend;
    native->next_call = calls;
    native->end_call = calls + count;
    if (native->net) {
        iccl_native_lock(native);
        infinicclResult_t result = iccl_coder_update(&native->coder);
        iccl_native_unlock(native);
        ICCL_TRY(result);
    }
    if (count == 1 && iccl_kind_is_collective(calls->kind)) {
        begin(native, native->next_call++);
        if (iccl_native_fast_path(native, calls)) {
            native->schedule.algorithm = NULL;
            native->sent_early = 0;
            calls->ended = true;
        }
        return infinicclSuccess;
    }
    /* A small Send never stalls, so it would not otherwise learn that the communicator is broken.
     */
    ICCL_TRY(iccl_alarm_check(native->node.alarm));
    return plan_p2p(native, calls, count);
}

static inline infinicclResult_t advance(struct iccl_native *native, bool *moved)
{
    infinicclResult_t result = infinicclSuccess;
    iccl_native_lock(native);
    if (native->collective.pending)
        result = iccl_engine_advance(&native->engine, &native->collective, moved);
    if (native->p2p.pending && result == infinicclSuccess)
        result = iccl_engine_advance(&native->engine, &native->p2p, moved);
    if (native->net && (native->collective.pending || native->p2p.pending))
        native->net->ops->progress(native->net);
    iccl_native_unlock(native);
    return result;
}

infinicclResult_t iccl_native_poll(struct iccl_backend *backend, struct iccl_call *calls,
                                   bool *moved)
{
    (void)calls;
    struct iccl_native *native = (struct iccl_native *)backend;
    struct iccl_run *run = &native->collective;
    while (!run->pending && (native->schedule.algorithm || begin_next_collective(native))) {
        iccl_schedule_next(&native->schedule, &run->plan);
        if (run->plan.parcels)
            iccl_coder_prepare(&native->coder, &run->plan);
        ICCL_TRY(attach(native, run, native->sent_early));
        native->sent_early = 0;
    }
    struct iccl_cma *cma = &native->node.cma;
    if (ICCL_UNLIKELY(cma->timed) &&
        !iccl_node_all_entered(&native->node, run->plan.call->signature.sequence))
        iccl_cma_restart(cma);
    ICCL_TRY(advance(native, moved));
    if (ICCL_UNLIKELY(cma->timed || cma->uses_cma) && !run->pending)
        iccl_cma_end(cma);
    bool more = run->pending || native->p2p.pending || native->schedule.algorithm ||
                native->next_call < native->end_call;
    /* Or a rank that makes no further call would seem to wait still. */
    if (!more && ICCL_UNLIKELY(native->rank_status->stalled_at))
        native->rank_status->stalled_at = 0;
    return more ? infinicclInProgress : infinicclSuccess;
}
