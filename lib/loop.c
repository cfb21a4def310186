/* A caller that waits spins, then yields, then sleeps. */
#include "lib/loop.h"

#include "common/trace/meter.h"
#include "common/util/idle.h"
#include "lib/handles.h"
#include "lib/progress.h"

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

struct waiter {
    bool oversubscribed;
    bool naps, helps; /* for the rest of the wait */
    unsigned idle_polls;
    uint64_t since, now;            /* 0 while it spins */
    uint64_t first_tick, last_tick; /* for a profile: after the first and the latest idle poll */
};

static void idle(struct waiter *waiter)
{
    uint64_t now = iccl_now();
    if (!waiter->since)
        waiter->since = now;
    uint64_t waited = now - waiter->since;
    if (iccl_idle_serve()) {
        /* It has yielded. */
    } else if (waited >= YIELD_TIME) {
        iccl_sleep(iccl_min(waited / SLEEP_SHARE, LONGEST_SLEEP));
    } else if (waiter->naps) {
        iccl_sleep(NAP);
    } else {
        sched_yield();
        waiter->naps = !waiter->oversubscribed && iccl_now() - now > LONG_YIELD;
    }
    waiter->now = now;
}

static inline void resume(struct waiter *waiter)
{
    if (ICCL_UNLIKELY(waiter->first_tick))
        iccl_meter_add(ICCL_PHASE_WAIT, waiter->last_tick - waiter->first_tick);
    waiter->idle_polls = 0;
    waiter->since = waiter->now = waiter->first_tick = 0;
}

static inline void pause_after(struct waiter *waiter, bool moved)
{
    if (moved) {
        resume(waiter);
        return;
    }
    if (!waiter->idle_polls)
        waiter->first_tick = iccl_meter_start();
    unsigned spins = waiter->oversubscribed ? 0 : waiter->naps ? SPINS_BEFORE_NAP : SPINS;
    if (waiter->idle_polls++ < spins)
        iccl_relax();
    else
        idle(waiter);
    if (ICCL_UNLIKELY(waiter->first_tick))
        waiter->last_tick = iccl_ticks();
}

static inline bool poll_comm(struct waiter *waiter, struct iccl_comm *comm)
{
    struct iccl_request *due = NULL;
    waiter->oversubscribed = comm->team.oversubscribed;
    /* Before the poll, which may block in a vendor's library. */
    if (ICCL_UNLIKELY(comm->team.needs_watch && !comm->watched))
        iccl_progress_watch(comm);
    /* Other requests may keep this thread from ever idling, while this one is stuck. */
    bool moved = iccl_comm_poll(comm, waiter->helps ? iccl_now() : waiter->now, &due);
    if (ICCL_UNLIKELY(due))
        iccl_progress_notify(due);
    if (ICCL_UNLIKELY(comm->team.needs_watch && !comm->watched))
        iccl_progress_watch(comm);
    return moved;
}

static inline bool poll_request(struct waiter *waiter, const struct iccl_request *request)
{
    bool moved = false;
    for (int i = 0; i < request->posting_count; i++) {
        const struct iccl_posting *posting = &request->postings[i];
        struct iccl_comm *comm =
            posting->comm ? posting->comm : iccl_handle_try_enter(posting->handle);
        if (comm && comm->postings)
            moved |= poll_comm(waiter, comm);
        if (comm && !posting->comm)
            iccl_handle_leave(posting->handle);
    }
    return moved;
}

/* What this thread waits for may depend on any other request of the process. */
static inline bool help(struct waiter *waiter)
{
    if (!iccl_handle_any_marked(ICCL_HANDLE_IN_BACKGROUND))
        return false;
    if (!waiter->helps)
        iccl_progress_take_over();
    waiter->helps = true;
    /* Its own calls may keep moving while another request runs into its time-out. */
    return iccl_progress_poll(iccl_now());
}

static inline void leave(struct waiter *waiter)
{
    resume(waiter);
    if (ICCL_UNLIKELY(waiter->helps))
        iccl_progress_hand_back();
}

void iccl_loop_turn(struct iccl_request *request)
{
    /* What the progress thread sleeps on may no longer be what the requests wait for. */
    uint64_t now = iccl_now();
    bool moved = poll_request(&(struct waiter){.now = now}, request);
    if (iccl_progress_poll(now) || moved)
        iccl_progress_wake();
}

infinicclResult_t iccl_loop_wait(struct iccl_request *request)
{
    struct waiter waiter = {0};
    while (!iccl_request_has_ended(request)) {
        bool moved = poll_request(&waiter, request);
        if (help(&waiter) || iccl_request_has_ended(request))
            moved = true;
        pause_after(&waiter, moved);
    }
    leave(&waiter);
    return iccl_request_result(request);
}

void iccl_loop_until(struct iccl_comm *const *comms, int count, bool (*is_over)(void *argument),
                     void *argument)
{
    struct waiter waiter = {.oversubscribed = count && comms[0]->team.oversubscribed};
    while (!is_over(argument)) {
        bool moved = false;
        for (int i = 0; i < count; i++) {
            if (comms[i]->postings)
                moved |= poll_comm(&waiter, comms[i]);
            else if (comms[i]->watched && waiter.now) /* the progress thread cannot get in */
                iccl_backend_inspect(comms[i]->backend, NULL);
        }
        pause_after(&waiter, help(&waiter) || moved);
    }
    leave(&waiter);
}

void iccl_loop_poll(struct iccl_comm *comm)
{
    poll_comm(&(struct waiter){0}, comm);
}

static bool is_drained(void *comm)
{
    return !((const struct iccl_comm *)comm)->postings;
}

void iccl_loop_drain(struct iccl_comm *comm)
{
    for (const struct iccl_posting *posting = comm->postings; posting; posting = posting->next)
        posting->request->awaited = true;
    iccl_loop_until(&comm, 1, is_drained, comm);
}

infinicclResult_t iccl_loop_finish(struct iccl_comm *comm, struct iccl_call *call)
{
    struct iccl_request request;
    struct iccl_posting posting;
    iccl_request_init(&request, &posting);
    iccl_comm_attach(comm, &request, call, 1);
    return iccl_loop_wait(&request);
}
