/* From an API function to a backend or a group. */
#ifndef ICCL_SUBMIT_H
#define ICCL_SUBMIT_H

#include "backends/call.h"

/*
 * Validates and completes `call`, then runs it or adds it to the open group, and reports an error.
 * `varies` says that the counts come from the blocks, whose arrays are still the user's.
 */
infinicclResult_t iccl_submit(const char *function, infinicclComm_t handle, struct iccl_call *call,
                              bool varies);

/* Validates and completes a call with one count, for `rank` of `size`. */
infinicclResult_t iccl_call_prepare(struct iccl_call *call, int rank, int size);

#endif
