#include "backends/waves.h"

#include "backends/stream_work.h"
#include "devices/flags.h"

enum { HOST_WAVES, DEVICE_WAVES };

static bool is_on_device(const struct iccl_step *step)
{
    return step->action == ICCL_STEP_TO_HOST || step->action == ICCL_STEP_TO_DEVICE ||
           (step->action == ICCL_STEP_CALL && step->part->ops->plan_launch);
}

static infinicclResult_t add_step(struct iccl_stream_work *work, const struct iccl_step *step)
{
    struct iccl_stream_step copy = {
        ICCL_STREAM_COPY, step->action == ICCL_STEP_TO_HOST ? ICCL_TO_HOST : ICCL_TO_DEVICE,
        step->to, step->from, step->count};
    if (step->action != ICCL_STEP_CALL)
        return iccl_stream_work_add(work, copy);
    struct iccl_group_launch *launch;
    ICCL_TRY(step->part->ops->plan_launch(step->part, step->calls, (int)step->count, &launch));
    return iccl_stream_work_add(
        work, (struct iccl_stream_step){.action = ICCL_STREAM_LAUNCH, .to = launch});
}

static infinicclResult_t add_wave(struct iccl_stream_work *work, struct iccl_runner_task *task)
{
    struct iccl_plan *plan = &task->run.plan;
    iccl_flag *flags = task->memory_lease->flags;
    const struct iccl_stream_step wait = {.action = ICCL_STREAM_WAIT,
                                          .to = &flags[HOST_WAVES],
                                          .amount = task->wave},
                                  write = {.action = ICCL_STREAM_WRITE,
                                           .to = &flags[DEVICE_WAVES],
                                           .amount = task->wave + 1};
    iccl_plan_clear(plan);
    task->runner->algorithm->write(task);
    bool any = false;
    for (const struct iccl_step *step = plan->steps; step < plan->steps + plan->step_count;
         step++) {
        if (!is_on_device(step))
            continue;
        if (!any && task->wave)
            ICCL_TRY(iccl_stream_work_add(work, wait));
        any = true;
        ICCL_TRY(add_step(work, step));
    }
    return any ? iccl_stream_work_add(work, write) : infinicclSuccess;
}

static infinicclResult_t add_waves(struct iccl_runner_task *task)
{
    struct iccl_stream_work *work;
    ICCL_TRY(task->runner->algorithm->begin(task));
    ICCL_TRY(iccl_stream_work_begin(task->runner->backend.team, task->call->stream, &work));
    work->starts_early = task->call->ordering == ICCL_ON_STREAM_WHOLE;
    for (; task->wave < task->waves; task->wave++)
        ICCL_TRY(add_wave(work, task));
    return infinicclSuccess;
}

infinicclResult_t iccl_waves_plan_stream(struct iccl_runner *runner, struct iccl_call *call)
{
    struct iccl_runner_task task = {.runner = runner,
                                    .call = call,
                                    .run.plan.call = call,
                                    .side.stream = call->stream,
                                    .plans_stream = true};
    infinicclResult_t result = add_waves(&task);
    iccl_plan_release(&task.run.plan);
    call->staging = task.memory_lease;
    if (result != infinicclSuccess)
        iccl_waves_abandon(call);
    return result;
}

void iccl_waves_keep_host_steps(struct iccl_runner_task *task)
{
    struct iccl_run *run = &task->run;
    for (int i = 0; i < run->plan.step_count; i++) {
        if (is_on_device(&run->plan.steps[i])) {
            run->plan.steps[i].ended = true;
            run->pending--;
            task->device_waves = (uint32_t)task->wave + 1;
        }
    }
    while (run->first < run->plan.step_count && run->plan.steps[run->first].ended)
        run->first++;
}

infinicclResult_t iccl_waves_meet(struct iccl_runner_task *task)
{
    iccl_flag *flags = task->call->staging->flags;
    if (flags[HOST_WAVES] == task->wave) {
        flags[HOST_WAVES] = (uint32_t)task->wave + 1;
        task->moved = true;
    }
    task->side.waits = !iccl_flag_has_reached(&flags[DEVICE_WAVES], task->device_waves);
    task->side.is_late = task->side.waits && !flags[DEVICE_WAVES];
    return task->side.waits ? infinicclInProgress : infinicclSuccess;
}

void iccl_waves_abandon(struct iccl_call *call)
{
    if (call->staging)
        call->staging->flags[HOST_WAVES] = INT32_MAX;
    iccl_lease_retire(&call->staging);
}
