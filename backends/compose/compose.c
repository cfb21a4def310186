/* Cuts a batch that has composed calls into batches for the inner backend. */
#include "backends/compose/compose.h"

#include <stdlib.h>
#include <string.h>

#include "backends/compose/reduction.h"

struct compose {
    struct iccl_backend backend;
    struct iccl_backend_ops ops;
    struct iccl_compose_parts parts;
    struct iccl_reduction reduction;

    const struct iccl_call *next, *end; /* the calls that have not begun */
    bool reducing, inner_busy, p2p_busy;
    struct iccl_call *p2p; /* the batch's Sends and Recvs */
    int point_capacity;
    struct iccl_call *copies;
};

static bool is_composed(const struct compose *compose, const struct iccl_call *call)
{
    return iccl_kind_reduces(call->kind) && (compose->backend.team->settings.deterministic ||
                                             compose->parts.needs(compose->parts.inner, call));
}

static infinicclResult_t start_inner(struct compose *compose, const struct iccl_call *calls,
                                     int count)
{
    compose->inner_busy = true;
    /* A call is in one backend at a time. */
    free(compose->copies);
    if (!(compose->copies = malloc(count * sizeof *calls)))
        return iccl_fail_memory();
    calls = memcpy(compose->copies, calls, count * sizeof *calls);
    return iccl_backend_start(compose->parts.inner, (struct iccl_call *)calls, count);
}

static infinicclResult_t start_p2p(struct compose *compose, const struct iccl_call *calls,
                                   int count)
{
    int p2p = 0;
    for (int i = 0; i < count; i++) {
        if (iccl_kind_is_collective(calls[i].kind))
            continue;
        if (compose->point_capacity < count) {
            struct iccl_call *larger = reallocarray(compose->p2p, count, sizeof *larger);
            if (!larger)
                return iccl_fail_memory();
            compose->p2p = larger;
            compose->point_capacity = count;
        }
        compose->p2p[p2p++] = calls[i];
    }
    if (!p2p)
        return infinicclSuccess;
    if (!compose->parts.p2p)
        return start_inner(compose, compose->p2p, p2p);
    compose->p2p_busy = true;
    return iccl_backend_start(compose->parts.p2p, compose->p2p, p2p);
}

/* What the inner backend does next, or NULL if nothing is left. */
static const struct iccl_call *next_step(struct compose *compose)
{
    for (;;) {
        const struct iccl_call *call =
            compose->reducing ? iccl_reduction_next(&compose->reduction) : NULL;
        compose->reducing = call != NULL;
        if (call || compose->next == compose->end)
            return call;
        call = compose->next++;
        if (is_composed(compose, call)) {
            iccl_reduction_begin(&compose->reduction, call);
            compose->reducing = true;
        } else if (iccl_kind_is_collective(call->kind)) {
            return call;
        }
    }
}

static infinicclResult_t advance(struct compose *compose)
{
    const struct iccl_call *step = compose->inner_busy ? NULL : next_step(compose);
    return step ? start_inner(compose, step, 1) : infinicclSuccess;
}

static infinicclResult_t compose_start(struct iccl_backend *backend, struct iccl_call *calls)
{
    const int count = calls->group;
    struct compose *compose = (struct compose *)backend;
    bool any = false;
    for (int i = 0; i < count && !any; i++)
        any = is_composed(compose, &calls[i]);
    compose->end = calls + count;
    compose->next = any ? calls : compose->end;
    if (!any)
        return start_inner(compose, calls, count);
    ICCL_TRY(start_p2p(compose, calls, count));
    return advance(compose);
}

static infinicclResult_t poll_part(struct iccl_backend *part, bool *busy, bool *moved)
{
    if (!*busy)
        return infinicclSuccess;
    infinicclResult_t result = iccl_backend_poll(part, moved);
    *busy = result == infinicclInProgress;
    *moved |= !*busy;
    return *busy ? infinicclSuccess : result;
}

static infinicclResult_t compose_poll(struct iccl_backend *backend, struct iccl_call *calls,
                                      bool *moved)
{
    (void)calls;
    struct compose *compose = (struct compose *)backend;
    ICCL_TRY(poll_part(compose->parts.p2p, &compose->p2p_busy, moved));
    ICCL_TRY(poll_part(compose->parts.inner, &compose->inner_busy, moved));
    ICCL_TRY(advance(compose));
    return compose->inner_busy || compose->p2p_busy ? infinicclInProgress : infinicclSuccess;
}

static infinicclResult_t compose_inspect(struct iccl_backend *backend,
                                         const struct iccl_stall *stall)
{
    struct iccl_backend *inner = ((struct compose *)backend)->parts.inner;
    return inner->ops->inspect(inner, stall);
}

static void compose_fail(struct iccl_backend *backend, infinicclResult_t error, const char *message)
{
    iccl_backend_fail(((struct compose *)backend)->parts.inner, iccl_fail(error, "%s", message));
}

static void release(struct compose *compose)
{
    iccl_reduction_release(&compose->reduction);
    free(compose->p2p);
    free(compose->copies);
    free(compose);
}

static void compose_close(struct iccl_backend *backend)
{
    struct compose *compose = (struct compose *)backend;
    iccl_backend_close(compose->parts.inner);
    release(compose);
}

infinicclResult_t iccl_compose_wrap(struct iccl_compose_parts parts, struct iccl_backend **backend)
{
    struct compose *compose = calloc(1, sizeof *compose);
    if (!compose)
        return iccl_fail_memory();
    compose->ops =
        (struct iccl_backend_ops){parts.inner->ops->name, ICCL_GROUPS_IN_TURN, compose_start,
                                  compose_poll,           compose_inspect,     NULL,
                                  compose_fail,           compose_close};
    compose->backend.ops = &compose->ops;
    compose->backend.team = parts.inner->team;
    compose->parts = parts;
    infinicclResult_t result = iccl_reduction_init(&compose->reduction, parts.inner->team);
    if (result == infinicclSuccess)
        *backend = &compose->backend;
    else
        release(compose);
    return result;
}
