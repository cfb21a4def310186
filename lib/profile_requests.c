/* Requests in the trace. Any thread may work on one, so its meter is kept with the request. */
#include "lib/profile_requests.h"

#include <pthread.h>

#include "lib/profile.h"

/* Threads in different communicators may work on one request at once. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct iccl_comm *comm_of(const struct iccl_backend *backend)
{
    return (struct iccl_comm *)((char *)backend->ops - offsetof(struct iccl_comm, metered_ops));
}

static struct iccl_request *request_of(const struct iccl_comm *comm, const struct iccl_call *call)
{
    for (const struct iccl_posting *posting = comm->postings; posting; posting = posting->next)
        if ((uintptr_t)call - (uintptr_t)posting->calls < posting->count * sizeof *call)
            return posting->request;
    return comm->being_posted;
}

/* Gives the thread its own meter back, and the request what was gathered meanwhile. */
static void charge(struct iccl_request *request, struct iccl_meter *meter)
{
    iccl_meter_swap(meter);
    if (iccl_meter_is_empty(meter))
        return;
    pthread_mutex_lock(&lock);
    iccl_meter_merge(&request->meter, meter);
    pthread_mutex_unlock(&lock);
}

static infinicclResult_t begin(struct iccl_backend *backend, struct iccl_call *call)
{
    const struct iccl_comm *comm = comm_of(backend);
    if (!call->async || !iccl_tracing())
        return comm->plain_ops->begin(backend, call);
    struct iccl_meter meter = {0};
    iccl_meter_swap(&meter);
    infinicclResult_t result = comm->plain_ops->begin(backend, call);
    charge(request_of(comm, call), &meter);
    return result;
}

static infinicclResult_t advance(struct iccl_backend *backend, struct iccl_call *call, bool *moved)
{
    const struct iccl_comm *comm = comm_of(backend);
    if (!call->async || !iccl_tracing())
        return comm->plain_ops->advance(backend, call, moved);
    struct iccl_meter meter = {0};
    bool advanced = false;
    uint64_t since = iccl_ticks();
    iccl_meter_swap(&meter);
    infinicclResult_t result = comm->plain_ops->advance(backend, call, &advanced);
    charge(request_of(comm, call), &meter);
    /* For a blocking call that lends its thread, this time is waiting. */
    if (advanced)
        iccl_meter_stop(ICCL_PHASE_WAIT, since);
    *moved |= advanced;
    return result;
}

void iccl_profile_meter_requests(struct iccl_comm *comm)
{
    comm->plain_ops = comm->backend->ops;
    comm->metered_ops = *comm->plain_ops;
    comm->metered_ops.begin = begin;
    comm->metered_ops.advance = advance;
    comm->backend->ops = &comm->metered_ops;
}

void iccl_profile_posting(struct iccl_comm *comm, struct iccl_request *request,
                          const struct iccl_call *calls, int count)
{
    static _Atomic uint64_t requests;
    iccl_profile_calls(comm, calls, count);
    if (!calls->async)
        return;
    comm->being_posted = request;
    if (!request->trace_number) {
        request->trace_number = ++requests;
        request->meter = (struct iccl_meter){0};
    }
}

void iccl_profile_part_end(struct iccl_request *request)
{
    if (--request->trace_parts == 0 && iccl_tracing())
        iccl_trace_request_end(request->trace_number, request->result, &request->meter);
}

static void start_over(void)
{
    pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, start_over);
}
