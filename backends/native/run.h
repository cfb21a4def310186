/* The native backend's calls: its `begin`, `advance` and `arm`. */
#ifndef ICCL_NATIVE_RUN_H
#define ICCL_NATIVE_RUN_H

#include "backends/native/state.h"

#define ICCL_BLOCKERS_MAX 64

infinicclResult_t iccl_native_begin(struct iccl_backend *backend, struct iccl_call *call);
infinicclResult_t iccl_native_advance(struct iccl_backend *backend, struct iccl_call *call,
                                      bool *moved);
bool iccl_native_arm(struct iccl_backend *backend);

/* Under the lock: the ranks that the running calls wait for, the collective's first. */
int iccl_native_blockers(const struct iccl_native *native, int ranks[ICCL_BLOCKERS_MAX]);

/* Frees what calls hold or have left, once nothing else refers to their buffers. */
void iccl_native_drop_calls(struct iccl_native *native);

#endif
