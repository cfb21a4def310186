#include "backends/task.h"

#include "backends/shape.h"
#include "common/util/types.h"

infinicclResult_t iccl_task_prepare(struct iccl_runner_task *task, int steps,
                                    enum iccl_lease_kind kind, size_t bytes)
{
    ICCL_TRY(iccl_plan_reserve(&task->run.plan, steps + 1));
    const struct iccl_lease *lease = task->call->staging;
    if (!lease && (bytes || task->plans_stream)) {
        ICCL_TRY(iccl_lease_take(task->runner->pool, task->plans_stream ? ICCL_LEASE_PINNED : kind,
                                 bytes, &task->memory_lease));
        lease = task->memory_lease;
    }
    if (lease)
        task->memory = lease->handle;
    return infinicclSuccess;
}

infinicclResult_t iccl_task_take_stream(struct iccl_runner_task *task)
{
    if (!task->stream_lease)
        ICCL_TRY(iccl_lease_take(task->runner->pool, ICCL_LEASE_STREAM, 0, &task->stream_lease));
    task->side.stream = task->stream_lease->handle;
    task->run.plan.side = &task->side;
    return infinicclSuccess;
}

void iccl_task_copy(struct iccl_runner_task *task, enum iccl_call_side side,
                    struct iccl_range range, char *ours)
{
    struct iccl_plan *plan = &task->run.plan;
    const size_t size = iccl_type_size(task->call->type), bytes = range.count * size;
    if (!bytes)
        return;
    char *user = iccl_shape_buffer(task->call, side) + range.offset * size;
    char *from = side == ICCL_INPUT ? user : ours, *to = side == ICCL_INPUT ? ours : user;
    enum iccl_action action = side == ICCL_INPUT ? ICCL_STEP_TO_HOST : ICCL_STEP_TO_DEVICE;
    if (!task->call->on_device[side])
        action = ICCL_STEP_COPY;
    /* Blocks that follow each other go in one copy. */
    struct iccl_step *last = &plan->steps[plan->step_count ? plan->step_count - 1 : 0];
    if (plan->step_count && last->action == action && last->count &&
        last->from + last->count == from && last->to + last->count == to)
        last->count += bytes;
    else
        iccl_plan_step(plan, action, from, to, bytes);
}

struct iccl_port *iccl_task_reduce(struct iccl_runner_task *task, char *to, size_t count,
                                   const char *terms, size_t stride, int term_count)
{
    struct iccl_plan *plan = &task->run.plan;
    iccl_task_fence(task);
    struct iccl_step *step = iccl_plan_reduce(plan, to, count, 0);
    for (int i = 0; i < term_count; i++)
        step->ports[i] = (struct iccl_port){.peer = -1, .data = terms + i * stride};
    plan->port_count += step->port_count = term_count;
    return step->ports;
}
