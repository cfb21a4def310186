/* From an API function to a backend or a group. */
#ifndef ICCL_SUBMIT_H
#define ICCL_SUBMIT_H

#include "lib/comm.h"

/*
 * Validates and completes `call`, then runs it or adds it to the open group, and reports an error.
 * `varies` says that the counts come from the blocks, whose arrays are still the user's.
 */
infinicclResult_t iccl_submit(const char *function, infinicclComm_t handle, struct iccl_call *call,
                              bool varies);

/* From inside: validates and completes a call with one count, runs it, and waits for it. */
infinicclResult_t iccl_call_run(struct iccl_comm *comm, struct iccl_call *call);

#endif
