#include "tools/intercept/nccl/link.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/util/thread.h"
#include "tools/intercept/nccl/errors.h"
#include "tools/intercept/nccl/policy.h"

#define NAP (50 * ICCL_MICROSECOND)
#define LOCK_PATIENCE ICCL_SECOND

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, iccl_nccl_link) links;

struct iccl_nccl_link *iccl_nccl_link_find(void *nccl)
{
    pthread_mutex_lock(&lock);
    struct iccl_nccl_link *link = LIST_FIRST(&links);
    while (link && link->nccl != nccl)
        link = LIST_NEXT(link, entry);
    if (link)
        link->users++;
    pthread_mutex_unlock(&lock);
    return link;
}

int iccl_nccl_link_get(void *nccl, const char *function, struct iccl_nccl_link **out)
{
    if ((*out = iccl_nccl_link_find(nccl)))
        return infinicclSuccess;
    int rank, size, device, result;
    if ((result = ICCL_NCCL(CommCount, (iccl_word)nccl, (iccl_word)&size)) ||
        (result = ICCL_NCCL(CommUserRank, (iccl_word)nccl, (iccl_word)&rank)) ||
        (result = ICCL_NCCL(CommCuDevice, (iccl_word)nccl, (iccl_word)&device)))
        return result;
    struct iccl_nccl_link *link = *out = malloc(sizeof *link);
    if (!link)
        return iccl_nccl_error_report(iccl_fail_memory(), function);
    *link = (struct iccl_nccl_link){.nccl = nccl,
                                    .rank = rank,
                                    .size = size,
                                    .device = device,
                                    .state = size > 1 ? ICCL_LINK_NEW : ICCL_LINK_DECLINED,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .calling = PTHREAD_MUTEX_INITIALIZER,
                                    .users = 2};
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&links, link, entry);
    pthread_mutex_unlock(&lock);
    iccl_nccl_policy_note_comm(rank);
    return infinicclSuccess;
}

void iccl_nccl_link_release(struct iccl_nccl_link *link)
{
    if (--link->users)
        return;
    pthread_mutex_destroy(&link->lock);
    pthread_mutex_destroy(&link->calling);
    free(link);
}

bool iccl_nccl_link_conclude(struct iccl_nccl_link *link, infinicclResult_t result,
                             infinicclComm_t ours)
{
    pthread_mutex_lock(&link->lock);
    const bool is_first = link->state == ICCL_LINK_CONNECTING && !link->ended;
    if (is_first) {
        link->ours = ours;
        link->error = result;
        snprintf(link->message, sizeof link->message, "%s", iccl_error_message());
        link->state = result ? ICCL_LINK_FAILED : ours ? ICCL_LINK_ROUTED : ICCL_LINK_DECLINED;
    }
    pthread_mutex_unlock(&link->lock);
    return is_first;
}

static infinicclResult_t fail_ended(void)
{
    return iccl_fail(infinicclInvalidUsage, "the communicator was aborted");
}

infinicclResult_t iccl_nccl_link_check(struct iccl_nccl_link *link)
{
    if (link->ended)
        return fail_ended();
    const enum iccl_nccl_link_state state = link->state;
    if (state == ICCL_LINK_FAILED)
        return iccl_fail(link->error, "%s", link->message);
    return state == ICCL_LINK_ROUTED
               ? iccl_nccl_error_of_ours(iccl_ours.iccl_foreign_error(link->ours))
               : infinicclSuccess;
}

static infinicclResult_t check_nccl(int result, const char *function)
{
    if (result && result != infinicclInProgress)
        iccl_error_record("NCCL's error %d in %s: %.300s", result, function,
                          iccl_nccl_error_last(NULL));
    return result <= infinicclInProgress ? (infinicclResult_t)result : infinicclRemoteError;
}

infinicclResult_t iccl_nccl_link_forward(struct iccl_nccl_link *link,
                                         const struct iccl_nccl_function *function,
                                         const iccl_word words[ICCL_NCCL_MOST_WORDS])
{
    pthread_mutex_lock(&link->calling);
    const infinicclResult_t result =
        link->ended ? fail_ended() : check_nccl(iccl_nccl_forward(function, words), function->name);
    pthread_mutex_unlock(&link->calling);
    return result;
}

/* NCCL joins a non-blocking launch's thread in here, which only one thread may do. */
static int ask_nccl(struct iccl_nccl_link *link, int *state)
{
    pthread_mutex_lock(&link->lock);
    *state = infinicclInvalidUsage;
    const int result =
        link->ended ? 0 : ICCL_NCCL(CommGetAsyncError, (iccl_word)link->nccl, (iccl_word)state);
    pthread_mutex_unlock(&link->lock);
    return result;
}

infinicclResult_t iccl_nccl_link_await_launch(struct iccl_nccl_link *link)
{
    int state, result;
    struct iccl_timer timer = iccl_timer_start(iccl_nccl_policy_settings()->timeout);
    for (; !(result = ask_nccl(link, &state)) && state == infinicclInProgress; iccl_sleep(NAP))
        if (iccl_timer_expired(&timer))
            return iccl_fail(infinicclRemoteError,
                             "timed out while NCCL launched the calls before a routed one; if some "
                             "rank is only slow, raise --iccl-timeout");
    return link->ended ? fail_ended() : check_nccl(result ? result : state, "a launch");
}

infinicclResult_t iccl_nccl_link_leave_thread(struct iccl_nccl_link *link)
{
    int size;
    return iccl_nccl_link_forward(
        link, &iccl_nccl.CommCount,
        (const iccl_word[ICCL_NCCL_MOST_WORDS]){(iccl_word)link->nccl, (iccl_word)&size});
}

int iccl_nccl_link_ask(struct iccl_nccl_link *link, int *state)
{
    const int result = ask_nccl(link, state);
    if (result || (*state && *state != infinicclInProgress))
        return result;
    const infinicclResult_t ours = iccl_nccl_link_check(link);
    if (ours)
        *state = iccl_nccl_error_keep(ours);
    return infinicclSuccess;
}

static void *end_ours(void *argument)
{
    struct iccl_nccl_link *link = argument;
    const bool frees = link->has_ender && !link->calls_roll && !iccl_nccl_take_device(link->device);
    if (link->ours)
        (link->aborts ? iccl_ours.infinicclCommAbort : iccl_ours.infinicclCommDestroy)(link->ours);
    if (frees)
        iccl_runtime.Free(link->scratch);
    return NULL;
}

void iccl_nccl_link_begin_end(struct iccl_nccl_link *link, bool aborts)
{
    pthread_mutex_lock(&lock);
    LIST_REMOVE(link, entry);
    const bool was_last = LIST_EMPTY(&links);
    pthread_mutex_unlock(&lock);
    link->users--;
    pthread_mutex_lock(&link->lock);
    link->ended = true;
    pthread_mutex_unlock(&link->lock);
    /* A blocking call that waits for a peer ends only with the abort, as the program's would. */
    for (const uint64_t deadline = iccl_deadline(LOCK_PATIENCE); iccl_now() < deadline;
         iccl_sleep(NAP)) {
        if (pthread_mutex_trylock(&link->calling) == 0) {
            pthread_mutex_unlock(&link->calling);
            break;
        }
    }
    link->aborts = aborts;
    link->has_ender = link->scratch;
    if (link->has_ender && !iccl_thread_start(&link->ender, "iccl-unlink", end_ours, link)) {
        link->has_ender = false;
        end_ours(link);
    }
    if (was_last && !aborts) /* the program may leave through _exit */
        iccl_nccl_policy_conclude();
}

void iccl_nccl_link_finish_end(struct iccl_nccl_link *link)
{
    if (link->has_ender)
        pthread_join(link->ender, NULL);
    iccl_nccl_link_release(link);
}
