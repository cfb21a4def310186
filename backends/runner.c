#include "backends/runner.h"

#include <stdlib.h>

#include "backends/device_guard.h"
#include "backends/parts.h"
#include "backends/waves.h"
#include "common/util/clock.h"

/* How long a failure waits for copies that are under way. */
#define PATIENCE ICCL_SECOND

static void write_wave(struct iccl_runner_task *task)
{
    struct iccl_run *run = &task->run;
    iccl_plan_clear(&run->plan);
    task->runner->algorithm->write(task);
    if (run->plan.side)
        iccl_task_fence(task);
    run->first = 0;
    run->pending = run->plan.step_count;
    if (task->call->staging)
        iccl_waves_keep_host_steps(task);
}

static inline infinicclResult_t guard(struct iccl_runner_task *task,
                                      infinicclResult_t (*work)(void *))
{
    const struct iccl_backend *backend = &task->runner->backend;
    return backend->ops->post && !task->call->staging ? iccl_device_guard(backend->team, work, task)
                                                      : work(task);
}

static infinicclResult_t run_wave(void *argument)
{
    struct iccl_runner_task *task = argument;
    for (bool moved = true; moved && task->run.pending; task->moved |= moved) {
        moved = false;
        ICCL_TRY(iccl_engine_advance(&task->runner->engine, &task->run, &moved));
    }
    if (task->run.pending)
        return infinicclInProgress;
    return task->call->staging ? iccl_waves_meet(task) : infinicclSuccess;
}

static infinicclResult_t start_task(void *argument)
{
    struct iccl_runner_task *task = argument;
    const struct iccl_call *call = task->call;
    if (call->posted) {
        ICCL_TRY(iccl_task_take_stream(task));
        task->side.posted = call->posted->handle;
    }
    ICCL_TRY(task->runner->algorithm->begin(task));
    if (!task->waves) {
        iccl_task_derive(task);
        return iccl_backend_start(task->runner->parts[0], &task->inner, 1);
    }
    write_wave(task);
    infinicclResult_t result = run_wave(task);
    return result == infinicclInProgress ? infinicclSuccess : result;
}

static infinicclResult_t run_task(void *argument)
{
    struct iccl_runner_task *task = argument;
    const struct iccl_runner_algorithm *algorithm = task->runner->algorithm;
    for (;; write_wave(task)) {
        ICCL_TRY(run_wave(task));
        task->moved = true;
        task->wave++;
        if (algorithm->check)
            ICCL_TRY(algorithm->check(task));
        if (task->wave == task->waves)
            return infinicclSuccess;
    }
}

static inline void end_task(struct iccl_runner_task *task, void (*give_up)(struct iccl_lease **))
{
    struct iccl_runner *runner = task->runner;
    runner->beside_stream -= runner->ops.post && !task->call->staging;
    if (task->call->staging)
        give_up(&task->call->staging);
    if (task->memory_lease)
        give_up(&task->memory_lease);
    if (task->stream_lease)
        give_up(&task->stream_lease);
    if (task != &runner->collective) {
        task->next_idle = runner->idle;
        runner->idle = task;
    }
}

struct posted_call {
    struct iccl_runner *runner;
    struct iccl_call *call;
};

static infinicclResult_t plan_stream(void *argument)
{
    const struct posted_call *posted = argument;
    return iccl_waves_plan_stream(posted->runner, posted->call);
}

static infinicclResult_t runner_post(struct iccl_backend *backend, struct iccl_call *call)
{
    struct iccl_runner *runner = (struct iccl_runner *)backend;
    if (call->ordering == ICCL_BESIDE_STREAM) {
        runner->beside_stream++;
        return infinicclSuccess;
    }
    return iccl_device_guard(backend->team, plan_stream, &(struct posted_call){runner, call});
}

static infinicclResult_t runner_begin(struct iccl_backend *backend, struct iccl_call *call)
{
    struct iccl_runner *runner = (struct iccl_runner *)backend;
    struct iccl_runner_task *task = &runner->collective;
    if (!iccl_kind_is_collective(call->kind)) {
        if (!(task = runner->idle ? runner->idle : calloc(1, sizeof *task)))
            return iccl_fail_memory();
        runner->idle = task->next_idle;
    }
    call->state = task;
    task->runner = runner;
    task->run.plan.call = task->call = call;
    task->run.plan.side = NULL;
    task->side = (struct iccl_side_stream){.device = backend->team->device};
    task->wave = task->waves = task->device_waves = 0;
    task->memory = NULL;
    ICCL_TRY(guard(task, start_task));
    if ((call->ended = !task->waves && task->inner.ended))
        end_task(task, iccl_lease_return);
    return infinicclSuccess;
}

static infinicclResult_t runner_advance(struct iccl_backend *backend, struct iccl_call *call,
                                        bool *moved)
{
    struct iccl_runner_task *task = call->state;
    /* Once for all tasks. */
    if (call == backend->running) {
        infinicclResult_t result = iccl_parts_poll(task->runner->parts, ICCL_RUNNER_PARTS, moved);
        if (result != infinicclInProgress)
            ICCL_TRY(result);
    }
    infinicclResult_t result = task->waves         ? guard(task, run_task)
                               : task->inner.ended ? infinicclSuccess
                                                   : infinicclInProgress;
    *moved |= task->moved;
    task->moved = false;
    if (result == infinicclSuccess)
        end_task(task, iccl_lease_return);
    return result;
}

/* The oldest call that waits for its own stream, or with `any` also for the side stream. */
static const struct iccl_call *find_waiting(const struct iccl_backend *backend, bool any)
{
    for (const struct iccl_call *call = backend->running; call; call = call->next) {
        const struct iccl_side_stream *side = &((const struct iccl_runner_task *)call->state)->side;
        if (side->waits && (any || side->is_late))
            return call;
    }
    return NULL;
}

static bool runner_arm(struct iccl_backend *backend)
{
    return !find_waiting(backend, true) &&
           iccl_parts_arm(((struct iccl_runner *)backend)->parts, ICCL_RUNNER_PARTS);
}

static infinicclResult_t runner_inspect(struct iccl_backend *backend,
                                        const struct iccl_stall *stall)
{
    const struct iccl_team *team = backend->team;
    const bool expired = stall && stall->expired;
    const struct iccl_call *late = expired ? find_waiting(backend, false) : NULL;
    ICCL_TRY(iccl_parts_inspect(((struct iccl_runner *)backend)->parts, ICCL_RUNNER_PARTS,
                                late ? NULL : stall));
    if (late)
        return iccl_fail_timeout(team, &late->signature,
                                 "the stream of " ICCL_RANK_FORMAT
                                 " has not finished the work that comes before it",
                                 ICCL_RANK(team, team->rank));
    if (!expired)
        return infinicclSuccess;
    return iccl_fail_timeout(team, &backend->running->signature,
                             "the device of " ICCL_RANK_FORMAT
                             " has not finished it; it, or a rank of its vendor, is late",
                             ICCL_RANK(team, team->rank));
}

/* The caller may free its buffers next, and cannot wait for a stream that is ours. */
static infinicclResult_t await_copies(void *argument)
{
    const struct iccl_backend *backend = argument;
    const struct iccl_device *device = backend->team->device;
    const uint64_t deadline = iccl_deadline(PATIENCE);
    for (const struct iccl_call *call = backend->running; call; call = call->next) {
        const struct iccl_runner_task *task = call->state;
        while (task && task->stream_lease && iccl_now() < deadline &&
               device->ops->stream_query(device, task->side.stream) == infinicclInProgress)
            iccl_sleep(100 * ICCL_MICROSECOND);
    }
    return infinicclSuccess;
}

static void runner_fail(struct iccl_backend *backend, infinicclResult_t error, const char *message)
{
    iccl_parts_fail(((struct iccl_runner *)backend)->parts, ICCL_RUNNER_PARTS, error, message);
    for (struct iccl_call *first = backend->running; first; first = first->next)
        for (struct iccl_call *call = first; call; call = call->successor)
            iccl_waves_abandon(call);
    if (((struct iccl_runner *)backend)->beside_stream)
        iccl_device_guard(backend->team, await_copies, backend);
    for (const struct iccl_call *call = backend->running; call; call = call->next)
        if (call->state)
            end_task(call->state, iccl_lease_retire);
}

static void runner_close(struct iccl_backend *backend)
{
    struct iccl_runner *runner = (struct iccl_runner *)backend;
    iccl_parts_close(runner->parts, ICCL_RUNNER_PARTS);
    iccl_device_pool_leave(runner->pool,
                           backend->error != infinicclSuccess || backend->team->aborted);
    iccl_plan_release(&runner->collective.run.plan);
    for (struct iccl_runner_task *task; (task = runner->idle); free(task)) {
        runner->idle = task->next_idle;
        iccl_plan_release(&task->run.plan);
    }
    free(runner->engine.sources);
    free(runner);
}

const struct iccl_backend_ops iccl_runner_ops = {.dispatch = ICCL_CALLS_BY_LANE,
                                                 .begin = runner_begin,
                                                 .advance = runner_advance,
                                                 .inspect = runner_inspect,
                                                 .arm = runner_arm,
                                                 .fail = runner_fail,
                                                 .close = runner_close};

infinicclResult_t iccl_runner_init(struct iccl_runner *runner, struct iccl_team *team,
                                   const char *name, const struct iccl_runner_algorithm *algorithm)
{
    runner->ops = iccl_runner_ops;
    runner->ops.name = name;
    if (algorithm->takes_device_memory && team->device->id != ICCL_DEVICE_CPU)
        runner->ops.post = runner_post;
    runner->backend.ops = &runner->ops;
    runner->backend.team = team;
    runner->algorithm = algorithm;
    runner->engine = (struct iccl_engine){.team = team,
                                          .kernels = iccl_kernel_set(0),
                                          .sources = calloc(team->size, sizeof(void *)),
                                          .stream_from = SIZE_MAX};
    return runner->engine.sources ? iccl_device_pool_join(team, &runner->pool) : iccl_fail_memory();
}
