#include "lib/group.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/util/idle.h"
#include "common/util/thread.h"
#include "lib/handles.h"
#include "lib/loop.h"
#include "lib/profile_requests.h"
#include "lib/progress.h"
#include "lib/report.h"
#include "lib/request_handles.h"

struct group_entry {
    infinicclComm_t handle;
    size_t order;
    struct iccl_call call;
    void *storage;
};

struct task {
    struct task *next;
    infinicclResult_t (*run)(void *argument);
    void *argument;
    pthread_t thread;
    bool started;
    infinicclResult_t result;
    char message[ICCL_MESSAGE_MAX];
};

static _Thread_local struct group {
    int depth;
    struct group_entry *entries;
    size_t count, capacity;
    struct task *tasks;
} group;

/* Spares the look-up of a thread's own storage in programs that have no group open. */
static atomic_int open_groups;

bool iccl_group_is_open(void)
{
    return atomic_load_explicit(&open_groups, memory_order_relaxed) && group.depth;
}

infinicclResult_t iccl_group_add_call(infinicclComm_t handle, const struct iccl_call *call,
                                      void *storage)
{
    if (group.count == group.capacity) {
        size_t capacity = 2 * group.capacity + 8;
        struct group_entry *entries = reallocarray(group.entries, capacity, sizeof *entries);
        if (!entries) {
            free(storage);
            return iccl_fail_memory();
        }
        group.entries = entries;
        group.capacity = capacity;
    }
    group.entries[group.count] = (struct group_entry){handle, group.count, *call, storage};
    group.count++;
    return infinicclSuccess;
}

infinicclResult_t iccl_group_add_task(infinicclResult_t (*run)(void *argument), void *argument)
{
    struct task *task = calloc(1, sizeof *task);
    if (!task) {
        free(argument);
        return iccl_fail_memory();
    }
    task->run = run;
    task->argument = argument;
    task->next = group.tasks;
    group.tasks = task;
    return infinicclSuccess;
}

static void *run_task(void *argument)
{
    struct task *task = argument;
    task->result = task->run(task->argument);
    snprintf(task->message, sizeof task->message, "%s", iccl_error_message());
    return NULL;
}

static bool await_task(const struct task *task)
{
    while (iccl_idle_serve())
        if (pthread_tryjoin_np(task->thread, NULL) == 0)
            return true;
    return pthread_join(task->thread, NULL) == 0;
}

static infinicclResult_t run_tasks(struct task *tasks)
{
    infinicclResult_t result = infinicclSuccess;
    for (struct task *task = tasks; task; task = task->next) {
        task->started = iccl_thread_start(&task->thread, "iccl-init", run_task, task);
        if (!task->started)
            result = iccl_fail(infinicclSystemError, "cannot start a thread; raise ulimit -u");
    }
    while (tasks) {
        struct task *task = tasks;
        tasks = task->next;
        if (task->started && await_task(task) && task->result != infinicclSuccess &&
            result == infinicclSuccess)
            result = iccl_fail(task->result, "%s", task->message);
        free(task->argument);
        free(task);
    }
    return result;
}

static int by_handle(const void *a, const void *b)
{
    const struct group_entry *left = a, *right = b;
    if (left->handle != right->handle)
        return (uintptr_t)left->handle < (uintptr_t)right->handle ? -1 : 1;
    return left->order < right->order ? -1 : 1;
}

/* Moves the group's calls into a request, in the order in which its communicators are entered. */
static struct iccl_request *make_request(struct group *ended, bool async, struct iccl_call **calls)
{
    void **storage;
    struct iccl_request *request = iccl_request_make(ended->count, calls, &storage);
    if (!request || !ended->count)
        return request;
    qsort(ended->entries, ended->count, sizeof *ended->entries, by_handle);
    for (size_t i = 0; i < ended->count; i++) {
        (*calls)[i] = ended->entries[i].call;
        (*calls)[i].async = async;
        (*calls)[i].alone = false;
        storage[i] = ended->entries[i].storage;
        ended->entries[i].storage = NULL;
    }
    return request;
}

/* Starts each communicator's calls. This thread stays inside those where some have yet to end. */
static void post(const struct group *ended, struct iccl_request *request, struct iccl_call *calls)
{
    const struct group_entry *entries = ended->entries;
    for (size_t first = 0, end = 0; first < ended->count; first = end) {
        infinicclComm_t handle = entries[first].handle;
        while (end < ended->count && entries[end].handle == handle)
            end++;
        struct iccl_comm *comm;
        infinicclResult_t entry = iccl_comm_enter(handle, &comm);
        if (entry != infinicclSuccess) {
            iccl_request_fail(request, entry, iccl_error_message());
            continue;
        }
        int count = (int)(end - first);
        if (iccl_tracing())
            iccl_profile_posting(comm, request, calls + first, count);
        if (iccl_comm_start(comm, calls + first, count))
            iccl_handle_leave(handle);
        else
            iccl_comm_attach(comm, request, calls + first, count);
    }
}

static infinicclResult_t run_calls(struct group *ended)
{
    struct iccl_call *calls;
    struct iccl_request *request = make_request(ended, false, &calls);
    if (!request)
        return iccl_fail_memory();
    post(ended, request, calls);
    /* A communicator may hold the thread even after the request has ended. */
    iccl_loop_launch(request);
    infinicclResult_t result = iccl_loop_wait(request);
    if (iccl_tracing())
        iccl_trace_call_end(result);
    for (int i = 0; i < request->posting_count; i++)
        iccl_handle_leave(request->postings[i].handle);
    iccl_request_free(request);
    return result;
}

static infinicclResult_t launch_calls(struct group *ended, infinicclRequest_t *handle)
{
    if (ended->count)
        ICCL_TRY(iccl_progress_start());
    struct iccl_call *calls;
    struct iccl_request *request = make_request(ended, true, &calls);
    if (!request)
        return iccl_fail_memory();
    infinicclResult_t result = iccl_request_handle_make(request, handle);
    if (result != infinicclSuccess) {
        iccl_request_free(request);
        return result;
    }
    atomic_init(&request->awaited, false);
    post(ended, request, calls);
    atomic_init(&request->trace_parts, request->posting_count + 1);
    iccl_loop_launch(request);
    if (ICCL_UNLIKELY(request->trace_number)) {
        iccl_trace_post(request->trace_number);
        iccl_profile_part_end(request);
    }
    for (int i = 0; i < request->posting_count; i++) {
        struct iccl_posting *posting = &request->postings[i];
        iccl_progress_adopt(posting->comm);
        posting->comm = NULL;
        iccl_handle_leave(posting->handle);
    }
    /* Its first poll may also have taken in what other requests were waiting for. */
    if (iccl_handle_any_marked(ICCL_HANDLE_IN_BACKGROUND))
        iccl_progress_wake();
    iccl_request_handle_give_back(*handle);
    return infinicclSuccess;
}

/* Without a `request`, it waits. */
static infinicclResult_t end_group(infinicclRequest_t *request)
{
    open_groups--;
    struct group ended = group;
    group = (struct group){0};
    infinicclResult_t result = run_tasks(ended.tasks);
    if (result == infinicclSuccess && request)
        result = launch_calls(&ended, request);
    else if (result == infinicclSuccess && ended.count)
        result = run_calls(&ended);
    for (size_t i = 0; i < ended.count; i++)
        free(ended.entries[i].storage);
    free(ended.entries);
    return result;
}

infinicclResult_t infinicclGroupStart(void)
{
    open_groups += group.depth++ == 0;
    return infinicclSuccess;
}

#define NO_GROUP "this thread has not called infinicclGroupStart"

infinicclResult_t infinicclGroupEnd(void)
{
    if (!group.depth)
        return iccl_refuse(infinicclInvalidUsage, NO_GROUP);
    return --group.depth ? infinicclSuccess : iccl_report(end_group(NULL), __func__, -1);
}

/* A refusal leaves the group open, with all its calls. */
infinicclResult_t infinicclGroupEndAsync(infinicclRequest_t *request)
{
    ICCL_REQUIRE(request);
    *request = NULL;
    if (!group.depth)
        return iccl_refuse(infinicclInvalidUsage, NO_GROUP);
    if (group.depth > 1)
        return iccl_refuse(infinicclInvalidUsage,
                           "this group is inside another; end it with infinicclGroupEnd");
    if (group.tasks)
        return iccl_refuse(infinicclInvalidUsage,
                           "infinicclCommInitRank waits for the other ranks; end its group with "
                           "infinicclGroupEnd");
    return iccl_report(end_group(request), __func__, -1);
}
