#include "lib/group.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/util/idle.h"
#include "lib/comm.h"
#include "lib/handles.h"
#include "lib/report.h"

struct entry {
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
    struct entry *entries;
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
        struct entry *entries = reallocarray(group.entries, capacity, sizeof *entries);
        if (!entries) {
            free(storage);
            return iccl_fail_memory();
        }
        group.entries = entries;
        group.capacity = capacity;
    }
    group.entries[group.count] = (struct entry){handle, group.count, *call, storage};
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
        errno = pthread_create(&task->thread, NULL, run_task, task);
        task->started = !errno;
        if (!task->started)
            result = iccl_fail(infinicclSystemError, "cannot start a thread: %m");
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
    const struct entry *left = a, *right = b;
    if (left->handle != right->handle)
        return (uintptr_t)left->handle < (uintptr_t)right->handle ? -1 : 1;
    return left->order < right->order ? -1 : 1;
}

/* Each communicator gets its calls as one batch, and all batches are polled together. */
static infinicclResult_t run_calls(struct entry *entries, size_t count)
{
    struct iccl_call *calls =
        malloc(count * (sizeof *calls + sizeof(struct iccl_backend *) + sizeof(infinicclComm_t)));
    if (!calls)
        return iccl_fail_memory();
    struct iccl_backend **backends = (struct iccl_backend **)(calls + count);
    infinicclComm_t *handles = (infinicclComm_t *)(backends + count);
    qsort(entries, count, sizeof *entries, by_handle);

    infinicclResult_t result = infinicclSuccess;
    int entered = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (; end < count && entries[end].handle == entries[first].handle; end++)
            calls[end] = entries[end].call;
        struct iccl_comm *comm;
        infinicclResult_t entry = iccl_comm_enter(entries[first].handle, &comm);
        if (entry != infinicclSuccess) {
            result = entry;
            continue;
        }
        if (iccl_tracing())
            iccl_profile_calls(comm, calls + first, (int)(end - first));
        iccl_comm_start(comm, calls + first, (int)(end - first));
        handles[entered] = entries[first].handle;
        backends[entered++] = comm->backend;
    }
    infinicclResult_t outcome = entered ? iccl_backends_finish(backends, entered) : result;
    if (iccl_tracing() && entered)
        iccl_trace_call_end(outcome);
    while (entered)
        iccl_handle_leave(handles[--entered]);
    free(calls);
    return outcome != infinicclSuccess ? outcome : result;
}

infinicclResult_t infinicclGroupStart(void)
{
    open_groups += group.depth++ == 0;
    return infinicclSuccess;
}

infinicclResult_t infinicclGroupEnd(void)
{
    if (!group.depth)
        return iccl_refuse(infinicclInvalidUsage, "this thread has not called infinicclGroupStart");
    if (--group.depth)
        return infinicclSuccess;
    open_groups--;
    struct group ended = group;
    group = (struct group){0};
    infinicclResult_t result = run_tasks(ended.tasks);
    if (result == infinicclSuccess && ended.count)
        result = run_calls(ended.entries, ended.count);
    for (size_t i = 0; i < ended.count; i++)
        free(ended.entries[i].storage);
    free(ended.entries);
    return iccl_report(result, __func__, -1);
}
