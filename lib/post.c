#include "lib/post.h"

#include <string.h>

#include "backends/stream_work.h"
#include "lib/loop.h"
#include "lib/profile_requests.h"
#include "lib/progress.h"

static void start(const struct iccl_batch *batch, struct iccl_request *request)
{
    for (int i = 0; i < batch->count; i++) {
        struct iccl_comm *comm = batch->comms[i];
        struct iccl_call *calls = batch->calls + iccl_batch_first(batch, i);
        const int count = batch->ends[i] - iccl_batch_first(batch, i);
        if (iccl_tracing())
            iccl_profile_posting(comm, request, calls, count);
        if (!iccl_comm_start(comm, calls, count))
            iccl_comm_attach(comm, request, calls, count);
    }
}

static void note_returned(const struct iccl_batch *batch)
{
    for (int i = 0; i < batch->count; i++)
        if (batch->comms[i]->backend->error != infinicclSuccess)
            batch->comms[i]->error_returned = true;
}

static infinicclResult_t run_launch(void *argument)
{
    struct iccl_group_launch *launch = argument;
    return launch->ops->run(launch);
}

infinicclResult_t iccl_post_launch(const struct iccl_batch *batch)
{
    struct iccl_comm *comm = *batch->comms;
    struct iccl_backend *backend = comm->backend;
    struct iccl_call *call = batch->calls;
    struct iccl_group_launch *launch = NULL;
    if (iccl_kind_is_collective(call->kind))
        iccl_comm_sign(comm, call);
    iccl_record_begin(backend->record, &call->signature);
    iccl_record_end(backend->record, 1); /* from here on it is a wait on the stream */
    const infinicclResult_t result = backend->ops->launch_alone(backend, call, &launch);
    if (result != infinicclSuccess)
        iccl_backend_fail(backend, result);
    else if (!comm->watched)
        iccl_progress_watch(comm);
    comm->launching = true;
    if (launch && backend->error == infinicclSuccess)
        iccl_batch_step_outside(batch, run_launch, launch);
    comm->launching = false;
    if (ICCL_UNLIKELY(backend->error != infinicclSuccess)) {
        note_returned(batch);
        return iccl_fail(backend->error, "%s", backend->message);
    }
    return infinicclSuccess;
}

static bool is_watched(const struct iccl_batch *batch)
{
    bool any = false;
    for (int i = 0; i < batch->count; i++)
        any |= batch->comms[i]->watched;
    return any;
}

static bool has_ended(void *request)
{
    return iccl_request_has_ended(request);
}

infinicclResult_t iccl_post_and_wait(const struct iccl_batch *batch, struct iccl_request *request)
{
    start(batch, request);
    iccl_batch_enqueue(batch);
    /* The request lacks the communicators whose calls have ended, but this thread is inside. */
    if (batch->count > 1 && is_watched(batch))
        iccl_loop_until(batch->comms, batch->count, has_ended, request);
    const infinicclResult_t result = iccl_loop_wait(request);
    if (result != infinicclSuccess)
        note_returned(batch);
    if (iccl_tracing())
        iccl_trace_call_end(result);
    return result;
}

void iccl_post_in_background(const struct iccl_batch *batch, struct iccl_request *request)
{
    atomic_init(&request->awaited, false);
    start(batch, request);
    atomic_init(&request->trace_parts, request->posting_count + 1);
    iccl_batch_enqueue(batch);
    if (ICCL_UNLIKELY(request->trace_number)) {
        iccl_trace_post(request->trace_number);
        iccl_profile_part_end(request);
    }
    for (int i = 0; i < request->posting_count; i++) {
        iccl_progress_adopt(request->postings[i].comm);
        request->postings[i].comm = NULL;
    }
}

infinicclResult_t iccl_post_on_stream(const struct iccl_batch *batch, struct iccl_request *request)
{
    request->holder = pthread_self();
    iccl_post_in_background(batch, request);
    if (ICCL_UNLIKELY(request->trace_number))
        iccl_trace_release(request->trace_number);
    char message[ICCL_MESSAGE_MAX];
    const infinicclResult_t result = request->result;
    if (result != infinicclSuccess) {
        memcpy(message, request->message, sizeof message);
        note_returned(batch);
    }
    iccl_hold_adopt(batch->hold, request);
    return result == infinicclSuccess ? result : iccl_fail(result, "%s", message);
}
