#include "lib/holds.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/util/log.h"
#include "common/util/text.h"
#include "devices/flags.h"
#include "lib/loop.h"

#define PINNED_BYTES (128 * ICCL_MIB)

struct iccl_hold {
    struct iccl_hold *next, **link;
    pthread_t thread;
    int device_index;
    void *stream;
    bool several;
    const struct iccl_request *request; /* NULL while it is being posted */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct iccl_hold *_Atomic newest;
static pthread_key_t thread_end;
static _Thread_local uint64_t patience; /* twice the time-out of the thread's latest hold */

static bool has_ended(const struct iccl_hold *hold)
{
    return hold->request && !hold->request->users;
}

static bool same_stream(const struct iccl_hold *a, const struct iccl_hold *b)
{
    return a->stream == b->stream && a->device_index == b->device_index;
}

/* Of the holds of this thread that are like `pattern`, which may be NULL. */
static bool own_have_ended(void *pattern)
{
    pthread_mutex_lock(&lock);
    const struct iccl_hold *hold = newest;
    while (hold && (!pthread_equal(hold->thread, pthread_self()) || !hold->request ||
                    has_ended(hold) || (pattern && (hold->several || !same_stream(hold, pattern)))))
        hold = hold->next;
    pthread_mutex_unlock(&lock);
    return !hold;
}

void iccl_holds_await_own(struct iccl_comm *const *comms, int count)
{
    if (newest)
        iccl_loop_until(comms, count, own_have_ended, NULL);
}

void iccl_holds_await(const struct iccl_device *device, void *stream)
{
    struct iccl_hold pattern = {.stream = stream};
    if (newest && device->ops->current(device, &pattern.device_index) == infinicclSuccess)
        iccl_loop_until(NULL, 0, own_have_ended, &pattern);
}

infinicclResult_t iccl_holds_take_failure(void)
{
    for (infinicclComm_t it = NULL; (it = iccl_handle_next_marked(it, ICCL_HANDLE_HOLD_FAILED));) {
        struct iccl_comm *comm = iccl_handle_pin(it);
        if (!comm)
            continue;
        infinicclResult_t result = infinicclSuccess;
        if (comm->backend && pthread_equal(comm->failed_holder, pthread_self()) &&
            !atomic_exchange(&comm->error_returned, true))
            result = iccl_fail(comm->backend->error, "an earlier call has failed: %s",
                               comm->backend->message);
        iccl_handle_unpin();
        ICCL_TRY(result);
    }
    return infinicclSuccess;
}

/* A signal's handler may call exit from inside a communicator, which then never advances. */
static bool may_leave(void *timer)
{
    return own_have_ended(NULL) || iccl_timer_expired(timer);
}

/* A thread may end with a Send. */
static void at_thread_end(void *limit)
{
    struct iccl_timer timer = iccl_timer_start(*(const uint64_t *)limit);
    if (newest)
        iccl_loop_until(NULL, 0, may_leave, &timer);
}

/* A program that has failed should not wait for the time-out. */
static void at_exit(int status, void *unused)
{
    (void)unused;
    if (status == 0)
        at_thread_end(&patience);
}

static void start_over(void)
{
    pthread_mutex_init(&lock, NULL);
    newest = NULL;
}

static void hook(void)
{
    on_exit(at_exit, NULL);
    pthread_key_create(&thread_end, at_thread_end);
    pthread_atfork(NULL, NULL, start_over);
}

static bool has_room(void *pool)
{
    return iccl_device_pool_pinned(pool) < PINNED_BYTES || own_have_ended(NULL);
}

/* Under the lock. See devices/flags.h. */
static bool may_hold(const struct iccl_device *device, const struct iccl_hold *wish)
{
    if (device->flags == ICCL_BY_MEMORY_OPERATIONS)
        return true;
    if (iccl_flags_are_in_graphs())
        return false;
    const struct iccl_hold *latest = newest;
    if (wish->several || !latest || same_stream(latest, wish))
        return !wish->several;
    while (latest && has_ended(latest))
        latest = latest->next;
    return !latest;
}

/* All threads share the default stream, and on another rank their calls may come in another order.
 */
static bool would_block_others(const void *stream)
{
    static atomic_bool used_by_others;
    if ((uintptr_t)stream > ICCL_STREAM_LEGACY)
        return false;
    if (gettid() != getpid())
        used_by_others = true;
    return used_by_others;
}

struct iccl_hold *iccl_hold_make(struct iccl_comm *const *comms, int count, int owner, void *stream,
                                 bool several)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const struct iccl_comm *comm = comms[owner];
    if (would_block_others(stream))
        return NULL;
    pthread_once(&once, hook);
    patience = 2 * comm->team.settings.timeout;
    pthread_setspecific(thread_end, &patience);
    iccl_loop_until(comms, count, has_room, comm->pool);
    struct iccl_hold *hold = malloc(sizeof *hold);
    if (!hold)
        return NULL;
    *hold = (struct iccl_hold){.thread = pthread_self(),
                               .device_index = comm->device_index,
                               .stream = stream,
                               .several = several};
    pthread_mutex_lock(&lock);
    const bool allowed = may_hold(comm->team.device, hold);
    if (allowed && (hold->next = newest))
        hold->next->link = &hold->next;
    if (allowed)
        newest = hold;
    pthread_mutex_unlock(&lock);
    if (allowed)
        return hold;
    free(hold);
    return NULL;
}

void iccl_hold_cancel(struct iccl_hold *hold)
{
    pthread_mutex_lock(&lock);
    if (hold->next)
        hold->next->link = hold->link;
    if (hold->link)
        *hold->link = hold->next;
    else
        newest = hold->next;
    pthread_mutex_unlock(&lock);
    free(hold);
}

/* The program will see its stream end as if all were well. One failure ends many calls. */
static void end(void *hold, infinicclResult_t result)
{
    static _Atomic uint64_t logged;
    const bool aborted = ((struct iccl_hold *)hold)->request->aborted;
    iccl_hold_cancel(hold);
    if (result == infinicclSuccess || aborted)
        return;
    const char *message = iccl_error_message();
    const uint64_t hash = iccl_hash(ICCL_HASH_SEED, message, strlen(message));
    if (atomic_exchange(&logged, hash) != hash)
        iccl_log(ICCL_LOG_ERROR, "calls on the stream have no results: %s", message);
}

void iccl_hold_adopt(struct iccl_hold *hold, struct iccl_request *request)
{
    pthread_mutex_lock(&lock);
    hold->request = request;
    pthread_mutex_unlock(&lock);
    request->polled_until = ICCL_NEVER;
    request->callback = end;
    request->argument = hold;
    if (--request->users == 0)
        iccl_request_call_back(request);
}
