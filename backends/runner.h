/*
 * The backend for an algorithm that builds its calls from those of other backends, its *parts*:
 * staging, composed reductions and the bridge between vendors. Each call that runs is a *task*, for
 * which the algorithm writes a plan wave by wave, and the engine runs it.
 */
#ifndef ICCL_RUNNER_H
#define ICCL_RUNNER_H

#include "backends/task.h"

extern const struct iccl_backend_ops iccl_runner_ops;

/* `runner` is zeroed. After a failure too, it is a backend that has to be closed. */
infinicclResult_t iccl_runner_init(struct iccl_runner *runner, struct iccl_team *team,
                                   const char *name, const struct iccl_runner_algorithm *algorithm);

#endif
