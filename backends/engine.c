#include "backends/engine.h"

#include "backends/backend.h"
#include "common/trace/meter.h"
#include "common/util/types.h"
#include "devices/cpu/kernels/copy.h"
#include "devices/cpu/kernels/stream.h"

infinicclResult_t iccl_fail_mismatch(const struct iccl_team *team,
                                     const struct iccl_signature *mine, int peer,
                                     const struct iccl_signature *theirs)
{
    if (mine->sequence == theirs->sequence && mine->what == theirs->what &&
        !((mine->count ^ theirs->count) & ~ICCL_SIGNATURE_HISTORY))
        return iccl_fail(infinicclInvalidUsage,
                         "the calls do not match: " ICCL_RANK_FORMAT " and " ICCL_RANK_FORMAT
                         " differed in a call with a root before %s; --iccl-mismatch=wait shows "
                         "which",
                         ICCL_RANK(team, team->rank), ICCL_RANK(team, peer),
                         iccl_signature_name(mine).text);
    return iccl_fail(infinicclInvalidUsage,
                     "the calls do not match: " ICCL_RANK_FORMAT " called %s, but " ICCL_RANK_FORMAT
                     " called %s; make the same calls, in the same order, on each rank",
                     ICCL_RANK(team, team->rank), iccl_signature_text(mine).text,
                     ICCL_RANK(team, peer), iccl_signature_text(theirs).text);
}

/* A Recv expects the signature of the Send to this rank. */
static inline struct iccl_signature expected_signature(const struct iccl_engine *engine,
                                                       const struct iccl_call *call)
{
    struct iccl_signature signature = call->signature;
    if (call->kind == ICCL_RECV)
        signature.what =
            iccl_signature_what(ICCL_SEND, false, call->type, call->op, engine->team->rank);
    return signature;
}

static __attribute__((cold)) infinicclResult_t fail_head(const struct iccl_engine *engine,
                                                         const struct iccl_step *step,
                                                         const struct iccl_port *port)
{
    const struct iccl_team *team = engine->team;
    struct iccl_signature signature = expected_signature(engine, step->call);
    if (!iccl_signature_equal(&signature, &port->link->head.signature))
        return iccl_fail_mismatch(team, &step->call->signature, port->peer,
                                  &port->link->head.signature);
    return iccl_fail(infinicclInvalidUsage,
                     "the calls do not match: in %s, " ICCL_RANK_FORMAT
                     " sends another count than the %zu that " ICCL_RANK_FORMAT
                     " expects from it; each send count must equal its receive count",
                     iccl_signature_text(&signature).text, ICCL_RANK(team, port->peer),
                     step->count / iccl_type_size(step->call->type), ICCL_RANK(team, team->rank));
}

/* Success if the port has a head that fits a message with `left` bytes to come. */
static inline infinicclResult_t await_head(const struct iccl_engine *engine,
                                           const struct iccl_step *step,
                                           const struct iccl_port *port, size_t left)
{
    struct iccl_link *link = port->link;
    if (link->turn != port->turn)
        return infinicclInProgress;
    if (link->has_head)
        return infinicclSuccess;
    if (!link->ops->peek(link))
        return infinicclInProgress;
    struct iccl_signature signature = expected_signature(engine, step->call);
    const struct iccl_fragment *head = &link->head;
    if (ICCL_UNLIKELY(!iccl_signature_equal(&signature, &head->signature) ||
                      (head->last ? head->bytes != left : head->bytes >= left)))
        return fail_head(engine, step, port);
    link->has_head = true;
    return infinicclSuccess;
}

static inline infinicclResult_t consume(struct iccl_link *link, size_t bytes)
{
    link->head.data += bytes;
    link->head.bytes -= bytes;
    if (link->head.bytes)
        return infinicclSuccess;
    link->has_head = false;
    link->turn += link->head.last;
    return link->ops->release(link);
}

/* How many more bytes the step may write before it would overtake a send that guards it. */
static inline size_t writable(const struct iccl_plan *plan, const struct iccl_step *step,
                              size_t written)
{
    size_t limit = SIZE_MAX;
    for (int i = 0; i < step->guards; i++) {
        const struct iccl_step *send = &plan->steps[step->first_guard + i];
        if (!send->ended)
            limit = iccl_min(limit, send->done);
    }
    return limit - written;
}

static inline void store(const struct iccl_engine *engine, const struct iccl_step *step,
                         const char *from, size_t bytes)
{
    if (step->count >= engine->stream_from)
        iccl_stream_copy(step->to + step->done, from, bytes);
    else if (engine->by_vectors)
        iccl_copy_by_vectors(step->to + step->done, from, bytes);
    else
        iccl_copy(step->to + step->done, from, bytes);
}

static inline void advance_send(struct iccl_step *step, bool *moved)
{
    struct iccl_link *link = step->ports->link;
    if (link->turn != step->ports->turn || !link->ops->send(link, step, &step->call->signature))
        return;
    *moved = true;
    link->turn += step->ended;
}

static inline infinicclResult_t advance_recv(const struct iccl_engine *engine,
                                             const struct iccl_plan *plan, struct iccl_step *step,
                                             bool *moved)
{
    struct iccl_link *link = step->ports->link;
    ICCL_TRY(await_head(engine, step, step->ports, step->count - step->done));
    char *to = step->to + step->done;
    const size_t room = iccl_min(step->count - step->done, writable(plan, step, step->done));
    size_t bytes = iccl_min(link->head.bytes, room);
    if (!link->head.data) {
        link->room = room;
        link->keep = step->parcel;
        infinicclResult_t result = link->ops->fetch(link, bytes == link->head.bytes ? to : NULL);
        link->keep = NULL;
        ICCL_TRY(result);
    }
    if (!link->head.data || (!bytes && link->head.bytes))
        return infinicclInProgress;
    if (link->head.data != to)
        store(engine, step, link->head.data, bytes);
    ICCL_TRY(consume(link, bytes));
    step->done += bytes;
    step->ended = step->done == step->count;
    *moved = true;
    return infinicclSuccess;
}

/* Points engine->sources at every source, and lowers `*bytes` to what all of them have ready. */
static inline infinicclResult_t gather_sources(const struct iccl_engine *engine,
                                               const struct iccl_step *step, size_t size,
                                               size_t *bytes)
{
    infinicclResult_t all = infinicclSuccess;
    for (int i = 0; i < step->port_count; i++) {
        const struct iccl_port *port = &step->ports[i];
        if (port->peer < 0) {
            engine->sources[i] = port->data + step->done * size;
            continue;
        }
        struct iccl_link *link = port->link;
        infinicclResult_t result =
            await_head(engine, step, port, (step->count - step->done) * size);
        if (result == infinicclSuccess && !link->head.data)
            result = link->ops->fetch(link, NULL);
        if (result == infinicclSuccess && link->head.data) {
            engine->sources[i] = link->head.data;
            *bytes = iccl_min(*bytes, link->head.bytes);
        } else if (result == infinicclSuccess || result == infinicclInProgress) {
            all = infinicclInProgress;
        } else {
            return result;
        }
    }
    return all;
}

static inline infinicclResult_t advance_reduce(const struct iccl_engine *engine,
                                               const struct iccl_plan *plan, struct iccl_step *step,
                                               bool *moved)
{
    const struct iccl_call *call = step->call;
    size_t from_size = iccl_type_size(call->type), to_size = from_size;
    if (step->form & ICCL_KERNEL_FROM_PARTIAL)
        from_size = iccl_kernel_partial_size(call->type, call->op);
    if (step->form & ICCL_KERNEL_TO_PARTIAL)
        to_size = iccl_kernel_partial_size(call->type, call->op);

    size_t bytes = iccl_min((step->count - step->done) * from_size,
                            iccl_turn_bytes(call, step->count * from_size));
    ICCL_TRY(gather_sources(engine, step, from_size, &bytes));
    /* Only a reduction in place has guards, and there both sizes are the same. */
    bytes = iccl_min(bytes, writable(plan, step, step->done * to_size));
    size_t count = bytes >> __builtin_ctzl(from_size);
    if (!count && step->count)
        return infinicclInProgress;
    char *to = step->to + step->done * to_size;
    bool streams = step->count * to_size >= engine->stream_from && to_size <= from_size &&
                   call->send != call->recv;
    uint64_t since = iccl_meter_start_reducing(bytes);
    iccl_kernel_find(engine->kernels, call->type, call->op, step->form)(
        streams ? engine->piece : to, engine->sources, step->port_count, count, engine->team->size);
    iccl_meter_stop_reducing(since, bytes);
    if (streams)
        iccl_stream_copy(to, engine->piece, count * to_size);
    for (int i = 0; i < step->port_count; i++)
        if (step->ports[i].peer >= 0)
            ICCL_TRY(consume(step->ports[i].link, bytes));
    step->done += count;
    step->ended = step->done == step->count;
    *moved = true;
    return infinicclSuccess;
}

static inline void advance_copy(const struct iccl_engine *engine, struct iccl_step *step,
                                bool *moved)
{
    /* Short turns pay only where a send reads the same bytes, and each turn may poll a socket. */
    const bool shares_source = !engine->polls_network && step->call->kind != ICCL_ALL_TO_ALL;
    size_t bytes =
        iccl_min(step->count - step->done,
                 shares_source ? iccl_turn_bytes(step->call, step->count) : 16 * ICCL_PIECE_BYTES);
    store(engine, step, step->from + step->done, bytes);
    step->done += bytes;
    step->ended = step->done == step->count;
    *moved = true;
}

static infinicclResult_t advance_seal(const struct iccl_engine *engine, struct iccl_step *step,
                                      bool *moved)
{
    step->ended = *moved = true;
    return engine->seal(engine->coder, step);
}

static infinicclResult_t advance_call(struct iccl_step *step)
{
    if (!step->posted++)
        ICCL_TRY(iccl_backend_start(step->part, step->calls, (int)step->count));
    while (step->done < step->count && step->calls[step->done].ended)
        step->done++;
    return step->done == step->count ? infinicclSuccess : infinicclInProgress;
}

static infinicclResult_t advance_device_copy(struct iccl_side_stream *side,
                                             const struct iccl_step *step)
{
    const struct iccl_device *device = side->device;
    side->waits = side->is_late = true;
    if (side->posted)
        ICCL_TRY(device->ops->event_query(device, side->posted));
    side->posted = NULL;
    side->waits = side->is_late = false;
    if (!step->count)
        return infinicclSuccess;
    return device->ops->copy(device, step->to, step->from, step->count,
                             step->action == ICCL_STEP_TO_HOST ? ICCL_TO_HOST : ICCL_TO_DEVICE,
                             side->stream);
}

static infinicclResult_t advance_fence(const struct iccl_run *run, const struct iccl_step *step)
{
    struct iccl_side_stream *side = run->plan.side;
    if (step != &run->plan.steps[run->first])
        return infinicclInProgress;
    if (!side)
        return infinicclSuccess;
    infinicclResult_t result = side->device->ops->stream_query(side->device, side->stream);
    side->waits = result == infinicclInProgress;
    return result;
}

/* The steps whose work another backend or a device does. */
static infinicclResult_t advance_delegated(const struct iccl_run *run, struct iccl_step *step,
                                           bool *moved)
{
    ICCL_TRY(step->action == ICCL_STEP_CALL    ? advance_call(step)
             : step->action == ICCL_STEP_FENCE ? advance_fence(run, step)
                                               : advance_device_copy(run->plan.side, step));
    step->ended = *moved = true;
    return infinicclSuccess;
}

infinicclResult_t iccl_engine_advance(const struct iccl_engine *engine, struct iccl_run *run,
                                      bool *moved)
{
    const struct iccl_plan *plan = &run->plan;
    for (int i = run->first; i < plan->step_count; i++) {
        struct iccl_step *step = &plan->steps[i];
        if (!step->ended) {
            infinicclResult_t result = infinicclSuccess;
            if (step->action == ICCL_STEP_SEND)
                advance_send(step, moved);
            else if (step->action == ICCL_STEP_REDUCE)
                result = advance_reduce(engine, plan, step, moved);
            else if (step->action == ICCL_STEP_RECV)
                result = advance_recv(engine, plan, step, moved);
            else if (step->action == ICCL_STEP_COPY)
                advance_copy(engine, step, moved);
            else if (step->action == ICCL_STEP_SEAL)
                result = advance_seal(engine, step, moved);
            else if ((result = advance_delegated(run, step, moved)) == infinicclInProgress &&
                     step->action == ICCL_STEP_FENCE)
                break;
            if (ICCL_UNLIKELY(result != infinicclSuccess && result != infinicclInProgress))
                return result;
            run->pending -= step->ended;
        }
        run->first += step->ended && i == run->first;
    }
    return infinicclSuccess;
}

int iccl_engine_blockers(const struct iccl_run *run, int *ranks, int count, int capacity)
{
    for (int i = run->first; run->pending && i < run->plan.step_count; i++) {
        const struct iccl_step *step = &run->plan.steps[i];
        for (int j = 0; !step->ended && j < step->port_count && count < capacity; j++) {
            const struct iccl_port *port = &step->ports[j];
            if (port->peer < 0 || port->link->turn != port->turn)
                continue;
            if (step->action == ICCL_STEP_SEND)
                ranks[count++] = port->link->ops->laggard(port->link);
            else if (!port->link->has_head || !port->link->head.data)
                ranks[count++] = port->peer;
        }
    }
    return count;
}
