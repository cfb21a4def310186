/* A call that a runner has begun, and how its algorithm writes the plan. See runner.h. */
#ifndef ICCL_TASK_H
#define ICCL_TASK_H

#include "backends/backend.h"
#include "backends/engine.h"
#include "backends/pool.h"

#define ICCL_RUNNER_PARTS 2

struct iccl_runner_task {
    struct iccl_runner *runner;
    struct iccl_call *call;
    struct iccl_run run;
    size_t wave, waves;
    struct iccl_call inner; /* for the algorithm: a call for a part */
    char *memory;           /* likewise; see iccl_task_prepare */
    /* Only the device's steps count, and an earlier call may be running. See waves.h. */
    bool plans_stream;

    /* The runner's. */
    struct iccl_side_stream side;
    struct iccl_lease *memory_lease, *stream_lease;
    struct iccl_runner_task *next_idle;
    uint32_t device_waves; /* that the host has to wait for */
    bool moved;
};

struct iccl_runner_algorithm {
    bool takes_device_memory; /* its calls have `on_device`, and may copy and use `side` */
    /* Sets `waves` and calls iccl_task_prepare; or leaves it 0, and the first part gets the call.
     */
    infinicclResult_t (*begin)(struct iccl_runner_task *task);
    /* Writes the steps of `wave` into the empty plan. A fence follows them. */
    void (*write)(struct iccl_runner_task *task);
    /* After each wave, which `wave` has counted by then; may be NULL. */
    infinicclResult_t (*check)(struct iccl_runner_task *task);
};

/* The first member of the algorithm's own structure, which `close` frees. */
struct iccl_runner {
    struct iccl_backend backend;
    struct iccl_backend_ops ops; /* iccl_runner_ops, which the owner may wrap */
    const struct iccl_runner_algorithm *algorithm;
    struct iccl_backend *parts[ICCL_RUNNER_PARTS]; /* it polls, fails and closes them */
    struct iccl_device_pool *pool;
    struct iccl_engine engine;
    int beside_stream; /* how many calls that have not ended are not on their stream */
    struct iccl_runner_task collective, *idle; /* the latter for Sends and Recvs */
};

/* Makes room for `steps` in each wave, and leases `bytes` of `memory` until the call has ended. */
infinicclResult_t iccl_task_prepare(struct iccl_runner_task *task, int steps,
                                    enum iccl_lease_kind kind, size_t bytes);

/* Gives it a side stream, unless it has one. Each wave then ends with a wait for that. */
infinicclResult_t iccl_task_take_stream(struct iccl_runner_task *task);

/* Sets `inner` to the call, for a part that knows nothing of streams. */
static inline void iccl_task_derive(struct iccl_runner_task *task)
{
    struct iccl_call *inner = &task->inner;
    *inner = *task->call;
    inner->on_device[ICCL_INPUT] = inner->on_device[ICCL_OUTPUT] = false;
    inner->ordering = ICCL_BESIDE_STREAM;
    inner->posted = inner->staging = NULL;
}

/* What follows adds steps to the wave. */

static inline void iccl_task_call(struct iccl_runner_task *task, struct iccl_backend *part,
                                  struct iccl_call *calls, int count)
{
    struct iccl_step *step = iccl_plan_step(&task->run.plan, ICCL_STEP_CALL, NULL, NULL, count);
    step->part = part;
    step->calls = calls;
}

static inline void iccl_task_fence(struct iccl_runner_task *task)
{
    iccl_plan_step(&task->run.plan, ICCL_STEP_FENCE, NULL, NULL, 0);
}

/* The wave waits for what the call's stream held when it was posted. */
static inline void iccl_task_follow_stream(struct iccl_runner_task *task)
{
    if (task->call->posted)
        iccl_plan_step(&task->run.plan, ICCL_STEP_TO_HOST, NULL, NULL, 0);
}

/* From a range of the call's input to `ours`, or from there to a range of its output. */
void iccl_task_copy(struct iccl_runner_task *task, enum iccl_call_side side,
                    struct iccl_range range, char *ours);

/*
 * An owner reduces its shard of `count` elements, once the steps so far have ended. The terms lie
 * `stride` bytes apart. Returns them, so that the caller may point one elsewhere.
 */
struct iccl_port *iccl_task_reduce(struct iccl_runner_task *task, char *to, size_t count,
                                   const char *terms, size_t stride, int term_count);

#endif
