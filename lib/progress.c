#include "lib/progress.h"

#include <stdlib.h>

#include "backends/context.h"
#include "backends/device_guard.h"
#include "common/util/log.h"
#include "common/util/thread.h"
#include "lib/handles.h"

/* The thread polls this long before it sleeps: about what a sleep and a wake-up cost. */
#define SPIN_TIME (5 * ICCL_MICROSECOND)
/* Where no event will come, it naps for a share of what it has waited. */
#define SHORTEST_NAP (50 * ICCL_MICROSECOND)
#define LONGEST_NAP ICCL_MILLISECOND
#define NAP_SHARE 8
#define WATCH_GAP (50 * ICCL_MILLISECOND)
#define HELPER_CHECK_GAP (10 * ICCL_MILLISECOND)
#define EXIT_PATIENCE_SECONDS 2
#define LONGEST_DEFERRAL (30 * ICCL_SECOND)

static struct progress_thread {
    pthread_mutex_t life; /* over `comms`, and over starting and stopping */
    int comms;
    pthread_t thread;
    _Atomic uint64_t doorbell; /* 0 unless the thread runs */
    atomic_bool stopping, asleep;
    atomic_int helpers; /* the threads that have taken over */
    atomic_bool helped; /* one of them has polled since the thread last checked */
    bool helpers_blocked;
    uint64_t next_helper_check;
    struct iccl_request *_Atomic due;
} progress = {.life = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local bool is_progress_thread;

void iccl_progress_wake(void)
{
    if (atomic_exchange(&progress.asleep, false))
        iccl_context_ring(progress.doorbell);
}

void iccl_progress_notify(struct iccl_request *due)
{
    for (struct iccl_request *request; (request = due);) {
        due = request->next;
        request->next = progress.due;
        while (!atomic_compare_exchange_weak(&progress.due, &request->next, request))
            continue;
    }
    iccl_progress_wake();
}

static void run_callbacks(void)
{
    struct iccl_request *oldest = NULL, *request;
    for (struct iccl_request *rest = atomic_exchange(&progress.due, NULL); (request = rest);) {
        rest = request->next;
        request->next = oldest;
        oldest = request;
    }
    while ((request = oldest)) {
        oldest = request->next;
        iccl_request_call_back(request);
    }
}

/* For how long the backends may be left alone: if no event comes, and whatever the network does. */
struct rest_limits {
    uint64_t sleep, nap;
};

static void shorten(struct rest_limits *limits, const struct iccl_comm *comm, bool armed,
                    uint64_t now)
{
    limits->nap = iccl_min(limits->nap, comm->team.network_nap);
    if (!comm->stalled_at)
        return;
    uint64_t waited = now - iccl_min(now, comm->stalled_at);
    if (waited > NAP_SHARE * limits->nap)
        limits->nap = 0; /* the data has stopped coming */
    uint64_t sleep = comm->next_inspection - iccl_min(now, comm->next_inspection);
    if (!armed)
        sleep = iccl_min(sleep, iccl_min(iccl_max(waited / NAP_SHARE, SHORTEST_NAP), LONGEST_NAP));
    limits->sleep = iccl_min(limits->sleep, sleep);
}

/* With `limits`, arms each backend first, and lowers both times. */
static bool poll_all(uint64_t now, struct rest_limits *limits)
{
    bool moved = false;
    for (infinicclComm_t it = NULL;
         (it = iccl_handle_next_marked(it, ICCL_HANDLE_IN_BACKGROUND));) {
        struct iccl_comm *comm = iccl_handle_try_enter(it);
        if (!comm) {
            if (limits)
                *limits = (struct rest_limits){iccl_min(limits->sleep, LONGEST_NAP), 0};
            continue;
        }
        comm->team.network_nap = 0;
        bool armed = !limits || !comm->postings || iccl_backend_arm(comm->backend);
        struct iccl_request *due = NULL;
        if (comm->postings)
            moved |= iccl_comm_poll(comm, now, &due);
        /* From inside, as the communicator's end may be the progress thread's too. */
        if (due)
            iccl_progress_notify(due);
        if (limits)
            shorten(limits, comm, armed, now);
        if (comm->backend && comm->team.needs_watch && !comm->watched)
            iccl_progress_watch(comm);
        iccl_handle_leave(it);
    }
    return moved;
}

bool iccl_progress_poll(uint64_t now)
{
    if (!atomic_load_explicit(&progress.helped, memory_order_relaxed))
        progress.helped = true;
    return poll_all(now, NULL);
}

/* A thread that has taken over may since have blocked, in MPI or in a vendor's library. */
static bool stands_aside(uint64_t now)
{
    if (!progress.helpers)
        return progress.helpers_blocked = false;
    if (now >= progress.next_helper_check) {
        progress.helpers_blocked = !atomic_exchange(&progress.helped, false);
        progress.next_helper_check = now + HELPER_CHECK_GAP;
    }
    return !progress.helpers_blocked;
}

/* Nothing can end such a call, but the user should hear of it. */
static void report_blocked_library(infinicclComm_t handle)
{
    struct iccl_comm *comm = iccl_handle_pin(handle);
    if (!comm)
        return;
    unsigned in_library = comm->team.in_library;
    if (in_library % 2 && in_library != comm->seen_in_library) {
        comm->seen_in_library = in_library;
        comm->library_timer = iccl_timer_start(comm->team.settings.timeout);
    } else if (in_library % 2 && iccl_timer_expired(&comm->library_timer)) {
        comm->library_timer = iccl_timer_start(0);
        iccl_log(ICCL_LOG_ERROR,
                 ICCL_RANK_FORMAT " is past --iccl-timeout inside its vendor's library, which "
                                  "cannot be interrupted; another rank is late or dead",
                 ICCL_RANK(&comm->team, comm->team.rank));
    }
    iccl_handle_unpin();
}

static void inspect_watched(void)
{
    for (infinicclComm_t it = NULL; (it = iccl_handle_next_marked(it, ICCL_HANDLE_WATCHED));) {
        struct iccl_comm *comm = iccl_handle_try_enter(it);
        if (!comm) {
            report_blocked_library(it);
            continue;
        }
        /* The thread that aborts waits for one that has stepped out, and is blocked. */
        if (comm->backend && comm->team.aborted)
            iccl_comm_abort(comm);
        if (!comm->backend || iccl_backend_inspect(comm->backend, NULL) != infinicclSuccess ||
            !(comm->team.needs_watch || comm->launching)) {
            comm->watched = false;
            iccl_handle_mark(it, ICCL_HANDLE_WATCHED, false);
        }
        iccl_handle_leave(it);
    }
}

/* Whoever changes what this looks at then calls iccl_progress_wake. */
static void rest(uint64_t next_watch)
{
    progress.asleep = true;
    const uint64_t now = iccl_now();
    struct rest_limits limits = {ICCL_NEVER, ICCL_NEVER};
    if (iccl_handle_any_marked(ICCL_HANDLE_WATCHED))
        limits.sleep = next_watch - iccl_min(now, next_watch);
    bool drives = iccl_handle_any_marked(ICCL_HANDLE_IN_BACKGROUND);
    if (drives && stands_aside(now)) {
        drives = false;
        limits.sleep = iccl_min(limits.sleep, HELPER_CHECK_GAP);
    }
    if (!(drives && poll_all(now, &limits)) && !progress.due && !progress.stopping) {
        if (limits.nap && limits.nap != ICCL_NEVER)
            iccl_context_nap(limits.nap);
        else
            iccl_context_sleep(limits.sleep, drives);
    }
    progress.asleep = false;
}

static void *run(void *unused)
{
    (void)unused;
    iccl_device_guard_own_thread();
    is_progress_thread = true;
    for (uint64_t moved_at = 0, next_watch = 0;;) {
        bool stopping = progress.stopping;
        if (progress.due)
            run_callbacks();
        if (stopping)
            return NULL;
        uint64_t now = iccl_now();
        if (now >= next_watch) {
            inspect_watched();
            next_watch = now + WATCH_GAP;
        }
        if (!stands_aside(now) && poll_all(now, NULL))
            moved_at = iccl_now();
        else if (now - moved_at >= SPIN_TIME)
            rest(next_watch);
    }
}

/* Under `life`. A limit of 0 waits for ever. */
static void stop(time_t seconds)
{
    if (!progress.doorbell || is_progress_thread)
        return;
    progress.stopping = true;
    iccl_context_ring(progress.doorbell);
    if (iccl_thread_join(progress.thread, seconds))
        progress.doorbell = 0;
}

static bool exit_is_deferred(void)
{
    bool any = false;
    for (infinicclComm_t it = NULL; (it = iccl_handle_next_marked(it, ICCL_HANDLE_WATCHED));) {
        const struct iccl_comm *comm = iccl_handle_pin(it);
        if (comm) {
            any |= comm->team.defers_exit;
            iccl_handle_unpin();
        }
    }
    return any;
}

static void at_exit(void)
{
    for (const uint64_t end = iccl_deadline(LONGEST_DEFERRAL);
         !is_progress_thread && exit_is_deferred() && iccl_now() < end;)
        iccl_sleep(LONGEST_NAP);
    if (pthread_mutex_trylock(&progress.life) != 0)
        return;
    stop(EXIT_PATIENCE_SECONDS);
    pthread_mutex_unlock(&progress.life);
    iccl_context_exit();
}

static infinicclResult_t start(bool for_network)
{
    /* Anew once UCX is loaded, so that it runs before UCX's destructors pull the floor away. */
    static bool hooked[2];
    if (!hooked[for_network])
        hooked[for_network] = atexit(at_exit) == 0;
    if (progress.doorbell)
        return infinicclSuccess;
    progress.stopping = progress.asleep = false;
    progress.doorbell = iccl_context_doorbell();
    if (!progress.doorbell)
        return iccl_fail(infinicclSystemError, "cannot open a socket: %m");
    if (iccl_thread_start(&progress.thread, "iccl-progress", run, NULL))
        return infinicclSuccess;
    progress.doorbell = 0;
    return iccl_fail(infinicclSystemError, "cannot start a thread; raise ulimit -u");
}

infinicclResult_t iccl_progress_start(void)
{
    /* A callback must not wait for `life`, whose holder may be joining this thread. */
    if ((progress.doorbell && !progress.stopping) || is_progress_thread)
        return infinicclSuccess;
    pthread_mutex_lock(&progress.life);
    infinicclResult_t result = start(false);
    pthread_mutex_unlock(&progress.life);
    return result;
}

infinicclResult_t iccl_progress_add_comm(void)
{
    bool needed = iccl_context_needs_thread();
    pthread_mutex_lock(&progress.life);
    progress.comms++;
    infinicclResult_t result = needed ? start(true) : infinicclSuccess;
    pthread_mutex_unlock(&progress.life);
    if (needed)
        iccl_progress_wake();
    return result;
}

void iccl_progress_remove_comm(void)
{
    pthread_mutex_lock(&progress.life);
    if (--progress.comms == 0)
        stop(0);
    if (!progress.comms && !progress.doorbell)
        iccl_context_close_doorbell();
    pthread_mutex_unlock(&progress.life);
}

void iccl_progress_adopt(struct iccl_comm *comm)
{
    if (!comm->postings || comm->in_background || comm->team.callers_only)
        return;
    comm->in_background = true;
    iccl_handle_mark(comm->handle, ICCL_HANDLE_IN_BACKGROUND, true);
}

void iccl_progress_watch(struct iccl_comm *comm)
{
    if (iccl_progress_start() != infinicclSuccess) {
        iccl_backend_fail(comm->backend, infinicclSystemError);
        return;
    }
    comm->watched = true;
    iccl_handle_mark(comm->handle, ICCL_HANDLE_WATCHED, true);
    iccl_progress_wake();
}

void iccl_progress_take_over(void)
{
    progress.helpers++;
}

void iccl_progress_hand_back(void)
{
    if (--progress.helpers == 0 && iccl_handle_any_marked(ICCL_HANDLE_IN_BACKGROUND))
        iccl_progress_wake();
}

/* The parent's communicators are not the child's to drive. */
static void start_over(void)
{
    progress = (struct progress_thread){.life = PTHREAD_MUTEX_INITIALIZER, .comms = progress.comms};
    is_progress_thread = false;
    iccl_handle_clear_marks();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, start_over);
}
