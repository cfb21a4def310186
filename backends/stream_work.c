#include "backends/stream_work.h"

#include <stdlib.h>

#include "backends/device_guard.h"
#include "devices/flags.h"

infinicclResult_t iccl_stream_work_begin(struct iccl_team *team, void *stream,
                                         struct iccl_stream_work **work)
{
    struct iccl_stream_work **link = &team->stream_work;
    while (*link)
        link = &(*link)->next;
    if (!(*work = *link = malloc(sizeof **work)))
        return iccl_fail_memory();
    **work = (struct iccl_stream_work){.team = team, .stream = stream};
    return infinicclSuccess;
}

static void release_step(const struct iccl_stream_step *step)
{
    struct iccl_group_launch *launch = step->to;
    if (step->action == ICCL_STREAM_LAUNCH)
        launch->ops->release(launch);
}

infinicclResult_t iccl_stream_work_add(struct iccl_stream_work *work, struct iccl_stream_step step)
{
    if (work->count == work->capacity) {
        const size_t capacity = 2 * work->capacity + 8;
        struct iccl_stream_step *steps = reallocarray(work->steps, capacity, sizeof *steps);
        if (!steps) {
            release_step(&step);
            return iccl_fail_memory();
        }
        work->steps = steps;
        work->capacity = capacity;
    }
    work->steps[work->count++] = step;
    return infinicclSuccess;
}

static infinicclResult_t enqueue_step(struct iccl_stream_work *work)
{
    const struct iccl_device *device = work->team->device;
    const struct iccl_stream_step *step = &work->steps[work->done++];
    struct iccl_group_launch *launch = step->to;
    switch (step->action) {
    case ICCL_STREAM_COPY:
        return device->ops->copy(device, step->to, step->from, step->amount, step->direction,
                                 work->stream);
    case ICCL_STREAM_WRITE:
        return iccl_flag_write(device, work->stream, step->to, (uint32_t)step->amount);
    case ICCL_STREAM_WAIT:
        return iccl_flag_wait(device, work->stream, step->to, (uint32_t)step->amount);
    default:
        return launch->ops->run(launch);
    }
}

static infinicclResult_t enqueue_until_wait(void *argument)
{
    struct iccl_stream_work *work = argument;
    while (work->done < work->count && work->steps[work->done].action != ICCL_STREAM_WAIT)
        ICCL_TRY(enqueue_step(work));
    return infinicclSuccess;
}

static infinicclResult_t enqueue_rest(void *argument)
{
    struct iccl_stream_work *work = argument;
    while (work->done < work->count)
        ICCL_TRY(enqueue_step(work));
    return infinicclSuccess;
}

infinicclResult_t iccl_stream_work_start(struct iccl_stream_work *first)
{
    for (struct iccl_stream_work *work = first; work; work = work->next)
        if (work->starts_early)
            ICCL_TRY(iccl_device_guard(work->team, enqueue_until_wait, work));
    return infinicclSuccess;
}

infinicclResult_t iccl_stream_work_finish(struct iccl_stream_work *first)
{
    for (struct iccl_stream_work *work = first; work; work = work->next)
        ICCL_TRY(iccl_device_guard(work->team, enqueue_rest, work));
    return infinicclSuccess;
}

void iccl_stream_work_release(struct iccl_stream_work *first)
{
    for (struct iccl_stream_work *work; (work = first); free(work)) {
        first = work->next;
        for (size_t i = 0; i < work->count; i++)
            release_step(&work->steps[i]);
        free(work->steps);
    }
}
