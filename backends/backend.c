/* The order in which a backend's calls begin, and its sticky error. */
#include "backends/backend.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/util/clock.h"

static inline infinicclResult_t error_of(const struct iccl_backend *backend)
{
    infinicclResult_t error = backend->error;
    return ICCL_UNLIKELY(error != infinicclSuccess) ? iccl_fail(error, "%s", backend->message)
                                                    : infinicclSuccess;
}

void iccl_backend_fail(struct iccl_backend *backend, infinicclResult_t error)
{
    if (backend->error != infinicclSuccess)
        return;
    if (backend->ops->find_cause)
        error = backend->ops->find_cause(backend, error);
    snprintf(backend->message, sizeof backend->message, "%s", iccl_error_message());
    backend->failed_at = iccl_wall_clock();
    backend->error = error;
    iccl_record_fail(backend->record, error, backend->message);
    backend->ops->fail(backend, error, backend->message);
    backend->running = NULL;
}

static inline infinicclResult_t settle(struct iccl_backend *backend, infinicclResult_t result)
{
    if (ICCL_UNLIKELY(result != infinicclSuccess))
        iccl_backend_fail(backend, result);
    return error_of(backend);
}

/* Where the latest call of this one's lane is kept; NULL if it has no lane. */
static inline struct iccl_call **lane_of(struct iccl_backend *backend, const struct iccl_call *call)
{
    if (backend->ops->dispatch == ICCL_GROUPS_AT_ONCE)
        return NULL;
    if (iccl_kind_is_collective(call->kind) || backend->ops->dispatch == ICCL_GROUPS_IN_TURN)
        return &backend->last_collective;
    return &backend->last_p2p[2 * call->root + (call->kind == ICCL_RECV)];
}

/* Returns the call that may begin now, if any. */
static inline struct iccl_call *end(struct iccl_backend *backend, struct iccl_call *call)
{
    for (int i = 0; i < call->group; i++)
        call[i].ended = true;
    struct iccl_call **lane = lane_of(backend, call);
    if (lane && !call->successor)
        *lane = NULL;
    return call->successor;
}

static inline infinicclResult_t begin(struct iccl_backend *backend, struct iccl_call *call)
{
    for (; call; call = end(backend, call)) {
        infinicclResult_t result = backend->ops->begin(backend, call);
        if (call->ended && result == infinicclSuccess)
            continue;
        call->next = NULL;
        *(backend->running ? &backend->latest->next : &backend->running) = call;
        backend->latest = call;
        return result;
    }
    return infinicclSuccess;
}

static inline infinicclResult_t enqueue(struct iccl_backend *backend, struct iccl_call *call,
                                        int group)
{
    for (int i = 0; i < group; i++)
        call[i].ended = false;
    call->group = group;
    call->successor = NULL;
    call->state = NULL;
    if (!iccl_kind_is_collective(call->kind) && !backend->last_p2p &&
        !(backend->last_p2p = calloc(backend->team->size, 2 * sizeof *backend->last_p2p)))
        return iccl_fail_memory();
    for (int i = 0; ICCL_UNLIKELY(backend->ops->post) && i < group; i++)
        ICCL_TRY(backend->ops->post(backend, &call[i]));
    struct iccl_call **lane = lane_of(backend, call), *before = lane ? *lane : NULL;
    if (lane)
        *lane = call;
    if (!before)
        return begin(backend, call);
    before->successor = call;
    return infinicclSuccess;
}

infinicclResult_t iccl_backend_start(struct iccl_backend *backend, struct iccl_call *calls,
                                     int count)
{
    int group = backend->ops->dispatch == ICCL_CALLS_BY_LANE ? 1 : count;
    infinicclResult_t result = backend->error;
    for (int i = 0; i < count && result == infinicclSuccess; i += group)
        result = enqueue(backend, &calls[i], group);
    return settle(backend, result);
}

static inline infinicclResult_t advance_all(struct iccl_backend *backend, bool *moved)
{
    struct iccl_call *before = NULL;
    for (struct iccl_call *call; (call = before ? before->next : backend->running);) {
        infinicclResult_t result = backend->ops->advance(backend, call, moved);
        if (result == infinicclInProgress) {
            before = call;
            continue;
        }
        ICCL_TRY(result);
        *moved = true;
        *(before ? &before->next : &backend->running) = call->next;
        if (!call->next)
            backend->latest = before;
        ICCL_TRY(begin(backend, end(backend, call)));
    }
    return infinicclSuccess;
}

infinicclResult_t iccl_backend_poll(struct iccl_backend *backend, bool *moved)
{
    ICCL_TRY(settle(backend, advance_all(backend, moved)));
    return backend->running ? infinicclInProgress : infinicclSuccess;
}

infinicclResult_t iccl_backend_inspect(struct iccl_backend *backend, const struct iccl_stall *stall)
{
    ICCL_TRY(error_of(backend));
    return settle(backend, backend->ops->inspect(backend, backend->running ? stall : NULL));
}

infinicclResult_t iccl_backend_prepare(struct iccl_backend *backend, bool during_capture)
{
    ICCL_TRY(error_of(backend));
    const infinicclResult_t result = backend->ops->prepare(backend, during_capture);
    return result == infinicclInProgress ? result : settle(backend, result);
}

void iccl_backend_close(struct iccl_backend *backend)
{
    if (!backend)
        return;
    struct iccl_call **lanes = backend->last_p2p;
    backend->ops->close(backend);
    free(lanes);
}

infinicclResult_t iccl_fail_timeout(const struct iccl_team *team,
                                    const struct iccl_signature *signature, const char *format, ...)
{
    char timeout[ICCL_SETTING_VALUE_MAX], cause[ICCL_MESSAGE_MAX];
    iccl_setting_format(iccl_setting_find("timeout"), &team->settings, timeout);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return iccl_fail(infinicclRemoteError,
                     "%s timed out after %s: %s; if that is only slow, raise --iccl-timeout",
                     iccl_signature_name(signature).text, timeout, cause);
}
