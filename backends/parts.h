/* For a backend that is made of others. A part that is NULL does nothing. */
#ifndef ICCL_PARTS_H
#define ICCL_PARTS_H

#include "backends/backend.h"

/* Polls those that run. InProgress until all have ended, or the error of the first that failed. */
infinicclResult_t iccl_parts_poll(struct iccl_backend *const *parts, int count, bool *moved);

bool iccl_parts_arm(struct iccl_backend *const *parts, int count);

/* Those that do not run are inspected without the stall. */
infinicclResult_t iccl_parts_inspect(struct iccl_backend *const *parts, int count,
                                     const struct iccl_stall *stall);

void iccl_parts_fail(struct iccl_backend *const *parts, int count, infinicclResult_t error,
                     const char *message);
void iccl_parts_close(struct iccl_backend *const *parts, int count);

/* Fails and closes them after a start that went wrong, and keeps this thread's message. */
void iccl_parts_discard(struct iccl_backend *const *parts, int count, infinicclResult_t error);

#endif
