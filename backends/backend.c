/*
 * The one loop that waits: it spins, then yields, then sleeps. Every call of every backend begins
 * and ends here, so this is also the one place that writes the call records.
 */
#include "backends/backend.h"

#include <stdio.h>

#include "common/trace/meter.h"
#include "common/util/clock.h"
#include "common/util/idle.h"

#define SPINS 2000
#define SPINS_BEFORE_NAP 8
/* Up to here a waiting rank only yields. Later it sleeps, for a small share of what it has waited.
 */
#define YIELD_TIME (5 * ICCL_MILLISECOND)
/*
 * A yield this long shows that the program computes on this CPU. A thread that yields then runs
 * once a time slice, but one that wakes from a nap runs at once.
 */
#define LONG_YIELD (500 * ICCL_MICROSECOND)
#define NAP (100 * ICCL_MICROSECOND)
#define SLEEP_SHARE 64
#define LONGEST_SLEEP ICCL_MILLISECOND
#define FIRST_INSPECTION (200 * ICCL_MICROSECOND)
#define LONGEST_INSPECTION_GAP (20 * ICCL_MILLISECOND)

struct waiter {
    bool naps; /* for the rest of the call */
    unsigned idle_polls;
    uint64_t since, next_inspection;
    uint64_t first_tick, last_tick; /* for a profile: after the first and the latest idle poll */
};

void iccl_backend_fail(struct iccl_backend *backend, infinicclResult_t error)
{
    backend->running = false;
    if (backend->error != infinicclSuccess)
        return;
    snprintf(backend->message, sizeof backend->message, "%s", iccl_error_message());
    backend->error = error;
    iccl_record_fail(backend->record, error, backend->message);
    backend->ops->fail(backend, error, backend->message);
}

void iccl_backend_start(struct iccl_backend *backend, const struct iccl_call *calls, int count)
{
    if (ICCL_UNLIKELY(backend->error != infinicclSuccess))
        return;
    backend->running = true;
    backend->awaited = calls;
    for (int i = 0; i < count; i++)
        iccl_record_begin(backend->record, &calls[i].signature);
    infinicclResult_t result = backend->ops->start(backend, calls, count);
    if (ICCL_UNLIKELY(result != infinicclSuccess))
        iccl_backend_fail(backend, result);
    else if (!backend->running)
        iccl_record_end(backend->record);
}

void iccl_backend_abort(struct iccl_backend *backend)
{
    iccl_backend_fail(backend,
                      iccl_fail(infinicclRemoteError, ICCL_RANK_FORMAT " aborted the communicator",
                                ICCL_RANK(backend->team, backend->team->rank)));
}

void iccl_backend_inspect(struct iccl_backend *backend, const struct iccl_stall *stall)
{
    if (backend->error != infinicclSuccess)
        return;
    infinicclResult_t result = backend->ops->inspect(backend, stall);
    if (result != infinicclSuccess)
        iccl_backend_fail(backend, result);
}

static void idle(struct waiter *waiter, struct iccl_backend *const *backends, int count)
{
    uint64_t now = iccl_now();
    if (!waiter->since) {
        waiter->since = now;
        waiter->next_inspection = now + FIRST_INSPECTION;
    }
    uint64_t waited = now - waiter->since;
    if (now >= waiter->next_inspection) {
        waiter->next_inspection = now + iccl_min(waited * 4, LONGEST_INSPECTION_GAP);
        for (int i = 0; i < count; i++) {
            uint64_t timeout = backends[i]->team->settings.timeout;
            struct iccl_stall stall = {waiter->since, now, timeout && waited >= timeout};
            if (backends[i]->running)
                iccl_backend_inspect(backends[i], &stall);
            if (backends[i]->running)
                iccl_record_wait(backends[i]->record, &backends[i]->awaited->signature, stall.since,
                                 now);
        }
    } else if (!iccl_idle_serve()) {
        if (waited >= YIELD_TIME) {
            iccl_sleep(iccl_min(waited / SLEEP_SHARE, LONGEST_SLEEP));
        } else if (waiter->naps) {
            iccl_sleep(NAP);
        } else {
            sched_yield();
            waiter->naps = !backends[0]->team->oversubscribed && iccl_now() - now > LONG_YIELD;
        }
    }
}

static void resume(struct waiter *waiter, struct iccl_backend *const *backends, int count)
{
    for (int i = 0; ICCL_UNLIKELY(waiter->since) && i < count; i++)
        iccl_record_resume(backends[i]->record);
    if (ICCL_UNLIKELY(waiter->first_tick))
        iccl_meter_add(ICCL_PHASE_WAIT, waiter->last_tick - waiter->first_tick);
    *waiter = (struct waiter){.naps = waiter->naps};
}

/* Returns whether the batch is still running. */
static bool poll_once(struct iccl_backend *backend, bool *moved)
{
    if (!backend->running)
        return false;
    infinicclResult_t result = backend->ops->poll(backend, moved);
    if (result == infinicclSuccess) {
        backend->running = false;
        iccl_record_end(backend->record);
    } else if (ICCL_UNLIKELY(result != infinicclInProgress)) {
        iccl_backend_fail(backend, result);
    } else if (ICCL_UNLIKELY(atomic_load_explicit(&backend->team->aborted, memory_order_relaxed))) {
        iccl_backend_abort(backend);
    }
    return backend->running;
}

infinicclResult_t iccl_backends_finish(struct iccl_backend *const *backends, int count)
{
    const unsigned spins = backends[0]->team->oversubscribed ? 0 : SPINS;
    struct waiter waiter = {0};
    for (;;) {
        bool running = false, moved = false;
        for (int i = 0; i < count; i++)
            running |= poll_once(backends[i], &moved);
        if (!running)
            break;
        if (moved) {
            resume(&waiter, backends, count);
            continue;
        }
        if (!waiter.idle_polls)
            waiter.first_tick = iccl_meter_start();
        if (waiter.idle_polls++ < (waiter.naps ? SPINS_BEFORE_NAP : spins))
            iccl_relax();
        else
            idle(&waiter, backends, count);
        if (ICCL_UNLIKELY(waiter.first_tick))
            waiter.last_tick = iccl_ticks();
    }
    resume(&waiter, backends, count);
    for (int i = 0; i < count; i++)
        if (ICCL_UNLIKELY(backends[i]->error != infinicclSuccess))
            return iccl_fail(backends[i]->error, "%s", backends[i]->message);
    return infinicclSuccess;
}
