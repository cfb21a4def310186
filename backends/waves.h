/*
 * A task on the caller's stream. Its waves are written twice: at once for their steps on the
 * device, and then one by one for those on the host. Each side counts its waves in a flag, and
 * begins one when the other has ended the one before.
 */
#ifndef ICCL_WAVES_H
#define ICCL_WAVES_H

#include "backends/task.h"

/* Leaves the device's side of a call with the team, and gives the call its `staging`. */
infinicclResult_t iccl_waves_plan_stream(struct iccl_runner *runner, struct iccl_call *call);

/* Takes the device's steps out of the wave that has just been written. */
void iccl_waves_keep_host_steps(struct iccl_runner_task *task);
/* The host has done its steps of the wave. InProgress until the device has too. */
infinicclResult_t iccl_waves_meet(struct iccl_runner_task *task);
/* After a failure: lets the stream run through the call, and retires its `staging`. */
void iccl_waves_abandon(struct iccl_call *call);

#endif
