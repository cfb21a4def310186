#include "tools/intercept/nccl/connect.h"

#include <stdlib.h>

#include "common/util/thread.h"
#include "tools/intercept/nccl/policy.h"
#include "tools/intercept/nccl/roll_call.h"

#define NAP (500 * ICCL_MICROSECOND)

struct link_turn {
    struct iccl_nccl_link *link, *before;
};

static bool is_connecting(const struct iccl_nccl_link *link)
{
    return link->state == ICCL_LINK_CONNECTING && !link->ended;
}

static void *run(void *argument)
{
    const struct link_turn turn = *(struct link_turn *)argument;
    free(argument);
    while (turn.before && is_connecting(turn.before))
        iccl_sleep(NAP);
    if (turn.before)
        iccl_nccl_link_release(turn.before);
    infinicclComm_t ours = NULL;
    const infinicclResult_t result = iccl_nccl_call_the_roll(turn.link, &ours);
    turn.link->calls_roll = false;
    if (!iccl_nccl_link_conclude(turn.link, result, ours) && ours)
        iccl_ours.infinicclCommAbort(ours);
    iccl_nccl_link_release(turn.link);
    return NULL;
}

void iccl_nccl_connect_begin(struct iccl_nccl_link *link, struct iccl_nccl_link *before)
{
    iccl_nccl_link_leave_thread(link); /* the roll call meets any failure again */
    link->state = ICCL_LINK_CONNECTING;
    link->calls_roll = true;
    link->users++;
    if (before)
        before->users++;
    pthread_t thread;
    struct link_turn *turn = malloc(sizeof *turn);
    if (turn)
        *turn = (struct link_turn){link, before};
    if (turn && iccl_thread_start(&thread, "iccl-link", run, turn)) {
        pthread_detach(thread);
        return;
    }
    free(turn);
    link->calls_roll = false;
    link->users--;
    if (before)
        before->users--;
    iccl_nccl_link_conclude(
        link, iccl_fail(infinicclSystemError, "cannot start a thread; raise ulimit -u"), NULL);
}

void iccl_nccl_connect_wait(struct iccl_nccl_link *link)
{
    const uint64_t timeout = iccl_nccl_policy_settings()->timeout;
    for (struct iccl_timer timer = iccl_timer_start(timeout); is_connecting(link); iccl_sleep(NAP))
        if (iccl_timer_expired(&timer))
            iccl_nccl_link_conclude(
                link,
                iccl_fail(infinicclRemoteError,
                          "rank %d of %d timed out after %g s in the communicator's first routed "
                          "call, as some ranks have not made it or are not intercepted; every rank "
                          "needs the same --iccl options, and a dynamically linked NCCL",
                          link->rank, link->size, (double)timeout / ICCL_SECOND),
                NULL);
}
