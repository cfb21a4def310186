#include "lib/group.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/idle.h"
#include "common/util/thread.h"
#include "lib/handles.h"
#include "lib/post.h"
#include "lib/progress.h"
#include "lib/report.h"
#include "lib/request_handles.h"

#define FEW_CALLS 16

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

infinicclResult_t iccl_group_enter_outside(infinicclComm_t handle, struct iccl_comm **comm)
{
    if (iccl_group_is_open())
        return iccl_fail(infinicclInvalidUsage, "this call cannot be part of a group");
    return iccl_comm_enter(handle, comm);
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

/* Enters the communicators. The calls of one that is gone are left out, and fail the request. */
static void enter_all(const struct group *ended, struct iccl_request *request,
                      struct iccl_batch *batch)
{
    const struct group_entry *entries = ended->entries;
    int kept = 0;
    for (size_t first = 0, end = 0; first < ended->count; first = end) {
        while (end < ended->count && entries[end].handle == entries[first].handle)
            end++;
        const infinicclResult_t entry =
            iccl_comm_enter(entries[first].handle, &batch->comms[batch->count]);
        if (entry != infinicclSuccess) {
            iccl_request_fail(request, entry, iccl_error_message());
            continue;
        }
        if ((size_t)kept < first)
            memmove(batch->calls + kept, batch->calls + first,
                    (end - first) * sizeof *batch->calls);
        batch->ends[batch->count++] = kept += (int)(end - first);
    }
}

static infinicclResult_t admit(struct iccl_batch *batch, bool is_request)
{
    for (int i = 0; i < batch->count; i++)
        if (batch->comms[i]->with_devices)
            return iccl_batch_admit(batch, is_request);
    return infinicclSuccess;
}

/* The hold takes the request over. The caller gets one that has ended, as for a library's calls. */
static infinicclResult_t post_held(struct iccl_batch *batch, struct iccl_request *request,
                                   infinicclRequest_t *handle)
{
    iccl_request_handle_end(*handle);
    *handle = NULL;
    const infinicclResult_t outcome = iccl_post_on_stream(batch, request);
    struct iccl_batch empty = {0};
    struct iccl_request *ended = iccl_request_make(0, &empty.calls, &(void **){NULL});
    if (!ended)
        return iccl_fail_memory();
    if (outcome != infinicclSuccess)
        iccl_request_fail(ended, outcome, iccl_error_message());
    iccl_post_in_background(&empty, ended);
    const infinicclResult_t result = iccl_request_handle_make(ended, handle);
    if (result != infinicclSuccess)
        iccl_request_free(ended);
    return result;
}

/* Takes over the request. */
static infinicclResult_t post(struct iccl_batch *batch, struct iccl_request *request,
                              infinicclRequest_t *handle)
{
    infinicclResult_t result =
        handle ? iccl_request_handle_make(request, handle) : infinicclSuccess;
    if (result == infinicclSuccess && (result = admit(batch, handle)) != infinicclSuccess &&
        handle) {
        iccl_request_handle_end(*handle);
        *handle = NULL;
    }
    if (result == infinicclSuccess && batch->hold)
        return handle ? post_held(batch, request, handle) : iccl_post_on_stream(batch, request);
    if (result == infinicclSuccess && handle) {
        iccl_post_in_background(batch, request);
        return infinicclSuccess;
    }
    if (result == infinicclSuccess)
        result = iccl_post_and_wait(batch, request);
    iccl_request_free(request);
    return result;
}

/* Without a `handle`, it waits. */
static infinicclResult_t run_calls(struct group *ended, infinicclRequest_t *handle)
{
    if (handle && ended->count)
        ICCL_TRY(iccl_progress_start());
    struct iccl_comm *few_comms[FEW_CALLS];
    int few_ends[FEW_CALLS];
    struct iccl_batch batch = {.comms = few_comms, .ends = few_ends};
    void *lists = NULL;
    if (ended->count > FEW_CALLS) {
        if (!(batch.comms = lists = calloc(ended->count, sizeof(void *) + sizeof *batch.ends)))
            return iccl_fail_memory();
        batch.ends = (int *)(batch.comms + ended->count);
    }
    struct iccl_request *request = make_request(ended, handle, &batch.calls);
    if (request)
        enter_all(ended, request, &batch);
    const infinicclResult_t result = request ? post(&batch, request, handle) : iccl_fail_memory();
    for (int i = 0; i < batch.count; i++)
        iccl_handle_leave(batch.comms[i]->handle);
    free(lists);
    /* Its first poll may also have taken in what other requests were waiting for. */
    if (iccl_handle_any_marked(ICCL_HANDLE_IN_BACKGROUND))
        iccl_progress_wake();
    if (handle && result == infinicclSuccess)
        iccl_request_handle_give_back(*handle);
    return result;
}

/* Without a `request`, it waits. */
static infinicclResult_t end_group(infinicclRequest_t *request)
{
    open_groups--;
    struct group ended = group;
    group = (struct group){0};
    infinicclResult_t result = run_tasks(ended.tasks);
    if (result == infinicclSuccess && (request || ended.count))
        result = run_calls(&ended, request);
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
