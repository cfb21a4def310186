#include "tools/intercept/route/request.h"

#include <pthread.h>
#include <sched.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "tools/intercept/route/held.h"

struct route_request {
    MPI_Request handle;
    int tag; /* of its message. No other has it, and it stays with this memory. */
    struct route_request *next_spare;
    /* A persistent one's, since ranks may start those in different orders; else NULL. */
    struct iccl_route_link *own_link;
    infinicclRequest_t running; /* or NULL */
    struct iccl_route_call call;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *requests; /* for tsearch */
static atomic_size_t request_count;
static struct route_request *spares;
static int tags;

static int compare(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(MPI_Request));
}

/* NULL for one of MPI's own. A handle is its own key, as the first member of a request. */
static struct route_request *find(const MPI_Request *handle)
{
    if (!request_count || !handle)
        return NULL;
    pthread_mutex_lock(&lock);
    struct route_request **node = tfind(handle, &requests, compare), *found = node ? *node : NULL;
    pthread_mutex_unlock(&lock);
    return found;
}

static struct route_request *allocate(void)
{
    pthread_mutex_lock(&lock);
    struct route_request *request = spares;
    if (request)
        spares = request->next_spare;
    else if ((request = malloc(sizeof *request)))
        request->tag = ++tags;
    pthread_mutex_unlock(&lock);
    return request;
}

static bool enlist(struct route_request *request)
{
    pthread_mutex_lock(&lock);
    const bool listed = tsearch(request, &requests, compare);
    request_count += listed;
    pthread_mutex_unlock(&lock);
    return listed;
}

static void discard(struct route_request *request, bool holds_handles)
{
    if (holds_handles)
        iccl_release_handles(&request->call);
    request->call.method->close(&request->call);
    iccl_link_release(request->call.link);
    if (request->own_link)
        iccl_link_release(request->own_link);
    pthread_mutex_lock(&lock);
    request_count -= tdelete(request, &requests, compare) != NULL;
    request->next_spare = spares;
    spares = request;
    pthread_mutex_unlock(&lock);
}

static int start(struct route_request *request)
{
    infinicclGroupStart();
    const int error = request->call.method->start(&request->call);
    if (!error)
        return iccl_route_code(infinicclGroupEndAsync(&request->running));
    infinicclGroupEnd();
    return error;
}

static int make_handle(struct route_request *request)
{
    const int error = (request->own_link ? PMPI_Recv_init : PMPI_Irecv)(
        NULL, 0, MPI_BYTE, 0, request->tag, iccl_links.self, &request->handle);
    return error || enlist(request) ? error : MPI_ERR_NO_MEM;
}

static int complete_handle(const struct route_request *request)
{
    return PMPI_Send(NULL, 0, MPI_BYTE, 0, request->tag, iccl_links.self);
}

int iccl_request_make_for(struct iccl_route_entry *entry, const struct iccl_route_call *call)
{
    struct iccl_route_link *link = call->link, *own_link = NULL;
    if (entry->form == ICCL_MPI_PERSISTENT && !(own_link = iccl_link_duplicate(link))) {
        entry->reason = "libinfiniccl could not connect the request";
        return ICCL_PASS;
    }
    iccl_link_enter(link);
    struct route_request *request = allocate();
    if (!request)
        return iccl_link_leave(link, MPI_ERR_NO_MEM);
    link->users++;
    request->handle = MPI_REQUEST_NULL;
    request->own_link = own_link;
    request->running = NULL;
    request->call = *call;
    request->call.comm = (own_link ? own_link : link)->comm;
    int error = call->method->open(&request->call);
    const bool holds_handles = !error && !(error = iccl_hold_handles(&request->call));
    if (!error && !(error = make_handle(request)) && !own_link && (error = start(request)))
        complete_handle(request);
    MPI_Request handle = request->handle;
    if (error)
        discard(request, holds_handles);
    if (error && handle != MPI_REQUEST_NULL)
        PMPI_Request_free(&handle);
    *(MPI_Request *)entry->request = handle; /* NOLINT(performance-no-int-to-ptr) */
    return iccl_link_leave(link, error);
}

/* Returns MPI's error code. `*pending` is set if it has yet to finish. */
static int advance(struct route_request *request, bool waits, bool *pending)
{
    int done = true;
    if (waits)
        iccl_link_enter(NULL);
    int error = iccl_route_code(waits ? infinicclRequestWait(request->running)
                                      : infinicclRequestTest(request->running, &done));
    if (!error && !done) {
        *pending = true;
        return MPI_SUCCESS;
    }
    request->running = NULL;
    if (!error)
        error = request->call.method->finish(&request->call);
    const int completed = complete_handle(request);
    error = iccl_link_leave(request->call.link, error ? error : completed);
    if (!request->own_link)
        discard(request, true);
    return error;
}

/* Returns ICCL_PASS, or the first error. */
static int advance_all(int count, const MPI_Request *handles, bool waits, bool *pending)
{
    for (int i = 0; handles && i < count && request_count; i++) {
        struct route_request *request = find(&handles[i]);
        const int error = request && request->running ? advance(request, waits, pending) : 0;
        if (error)
            return error;
    }
    return ICCL_PASS;
}

int iccl_route_Startall(int count, MPI_Request *handles)
{
    for (int i = 0; handles && i < count && request_count; i++) {
        struct route_request *request = find(&handles[i]);
        /* It runs already if the call has come through a PMPI tool meanwhile. */
        if (!request || request->running)
            continue;
        iccl_link_enter(NULL);
        const int error = iccl_link_leave(request->call.link, start(request));
        if (error)
            return error;
    }
    return ICCL_PASS;
}

int iccl_route_Start(MPI_Request *handle)
{
    return iccl_route_Startall(1, handle);
}

int iccl_route_Waitall(int count, MPI_Request *handles)
{
    return advance_all(count, handles, true, &(bool){false});
}

int iccl_route_Wait(MPI_Request *handle)
{
    return iccl_route_Waitall(1, handle);
}

int iccl_route_Testall(int count, MPI_Request *handles)
{
    return advance_all(count, handles, false, &(bool){false});
}

int iccl_route_Test(MPI_Request *handle)
{
    return iccl_route_Testall(1, handle);
}

int iccl_route_Request_get_status(MPI_Request handle)
{
    return iccl_route_Testall(1, &handle);
}

/* Whether one of ours has yet to finish, so that MPI must not block. Otherwise sets `*result`. */
static bool must_poll(int count, const MPI_Request *handles, int *result)
{
    bool pending = false;
    *result = advance_all(count, handles, false, &pending);
    return pending && *result == ICCL_PASS;
}

int iccl_route_Waitany(int count, MPI_Request *handles, int *index, MPI_Status *status)
{
    int result, done;
    for (; must_poll(count, handles, &result); sched_yield())
        if ((result = PMPI_Testany(count, handles, index, &done, status)) || done)
            break;
    return result;
}

int iccl_route_Waitsome(int count, MPI_Request *handles, int *ended, int *indices,
                        MPI_Status *statuses)
{
    int result;
    for (; must_poll(count, handles, &result); sched_yield())
        if ((result = PMPI_Testsome(count, handles, ended, indices, statuses)) || *ended)
            break;
    return result;
}

/* To free one that runs is an error in MPI, and a wait is the safest way to overlook that. */
int iccl_route_Request_free(MPI_Request *handle)
{
    const int result = iccl_route_Wait(handle);
    struct route_request *persistent = result == ICCL_PASS ? find(handle) : NULL;
    if (persistent)
        discard(persistent, true);
    return result;
}
