/* The part of a batch's calls that their thread puts on streams; see backends/stream_work.h. */
#include "backends/stream_work.h"
#include "lib/batch.h"
#include "lib/loop.h"
#include "lib/progress.h"

struct pending_work {
    struct iccl_stream_work *work;
    struct iccl_group_launch *launches;
};

void iccl_batch_fail(const struct iccl_batch *batch, infinicclResult_t error)
{
    for (int i = 0; i < batch->count; i++)
        iccl_backend_fail(batch->comms[i]->backend, error);
}

infinicclResult_t iccl_batch_run_outside(const struct iccl_batch *batch,
                                         infinicclResult_t (*work)(void *), void *argument)
{
    for (int i = 0; i < batch->count; i++)
        iccl_handle_step_out(batch->comms[i]->handle);
    const infinicclResult_t result = work(argument);
    for (int i = 0; i < batch->count; i++)
        iccl_handle_step_in(batch->comms[i]->handle);
    return result;
}

infinicclResult_t iccl_batch_step_outside(const struct iccl_batch *batch,
                                          infinicclResult_t (*work)(void *), void *argument)
{
    const infinicclResult_t result = iccl_batch_run_outside(batch, work, argument);
    if (ICCL_UNLIKELY(result != infinicclSuccess))
        iccl_batch_fail(batch, result);
    return result;
}

static struct iccl_stream_work *take_work(const struct iccl_batch *batch)
{
    struct iccl_stream_work *first = NULL, **link = &first;
    for (int i = 0; i < batch->count; i++) {
        *link = batch->comms[i]->team.stream_work;
        batch->comms[i]->team.stream_work = NULL;
        while (*link)
            link = &(*link)->next;
    }
    return first;
}

/* Kernels on one stream would wait for each other, if ranks launched them in different orders. */
static struct iccl_group_launch *take_launches(const struct iccl_batch *batch)
{
    struct iccl_group_launch *first = NULL;
    for (int i = 0; i < batch->count; i++) {
        struct iccl_group_launch *launch = batch->comms[i]->team.launch, **link = &first;
        if (!launch)
            continue;
        batch->comms[i]->team.launch = NULL;
        while (*link && (*link)->order <= launch->order)
            link = &(*link)->next;
        launch->next = *link;
        *link = launch;
    }
    return first;
}

static bool launches_are_ready(void *argument)
{
    const struct iccl_batch *batch = argument;
    for (int i = 0; i < batch->count; i++)
        if (batch->comms[i]->team.launch_waits)
            return false;
    return true;
}

static infinicclResult_t start(void *work)
{
    return iccl_stream_work_start(work);
}

static infinicclResult_t finish(void *argument)
{
    const struct pending_work *pending = argument;
    ICCL_TRY(iccl_stream_work_start(pending->work));
    if (pending->launches)
        ICCL_TRY(pending->launches->ops->run(pending->launches));
    return iccl_stream_work_finish(pending->work);
}

/* A peer may need this rank's other calls before it launches, or the stream before it has room. */
static void leave_to_background(const struct iccl_batch *batch)
{
    for (int i = 0; i < batch->count; i++) {
        struct iccl_comm *comm = batch->comms[i];
        if (comm->team.needs_watch && !comm->watched)
            iccl_progress_watch(comm);
        if (batch->needs_host)
            iccl_progress_adopt(comm);
    }
    if (batch->needs_host)
        iccl_progress_wake();
}

void iccl_batch_enqueue(const struct iccl_batch *batch)
{
    struct pending_work pending = {take_work(batch), NULL};
    infinicclResult_t result = infinicclSuccess;
    if (ICCL_UNLIKELY(!launches_are_ready((void *)batch))) {
        leave_to_background(batch);
        result = iccl_batch_step_outside(batch, start, pending.work);
        iccl_loop_until(batch->comms, batch->count, launches_are_ready, (void *)batch);
    }
    pending.launches = take_launches(batch);
    if (result == infinicclSuccess && (pending.work || pending.launches)) {
        leave_to_background(batch);
        iccl_batch_step_outside(batch, finish, &pending);
    }
    iccl_stream_work_release(pending.work);
    for (int i = 0; i < batch->count; i++)
        if (batch->comms[i]->postings)
            iccl_loop_poll(batch->comms[i]);
}
