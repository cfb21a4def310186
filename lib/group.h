/* What a thread has queued between GroupStart and GroupEnd. */
#ifndef ICCL_GROUP_H
#define ICCL_GROUP_H

#include "lib/comm.h"

bool iccl_group_is_open(void);
/* As iccl_comm_enter, for a call that cannot be part of a group. */
infinicclResult_t iccl_group_enter_outside(infinicclComm_t handle, struct iccl_comm **comm);

/* Queues a copy of `call`. Frees `storage`, which may be NULL, when it no longer needs the call. */
infinicclResult_t iccl_group_add_call(infinicclComm_t handle, const struct iccl_call *call,
                                      void *storage);

/* Queues something that blocks. GroupEnd gives each a thread, and then frees `argument`. */
infinicclResult_t iccl_group_add_task(infinicclResult_t (*task)(void *argument), void *argument);

#endif
