/* For our interception of NCCL, and no part of the API: what calls meant for that library need. */
#ifndef ICCL_LIB_FOREIGN_H
#define ICCL_LIB_FOREIGN_H

#include <stdbool.h>

#include "infiniccl/infiniccl.h"

#pragma GCC visibility push(default)

/* Loads the runtime of this process's GPUs, if it has any. */
void iccl_foreign_load_runtime(void);

/*
 * Before a call that must follow its stream even on host memory: waits for the stream if a buffer
 * is there. Either may be NULL. If a graph is capturing the stream, that is InvalidArgument.
 */
infinicclResult_t iccl_foreign_follow_stream(infinicclComm_t comm, const void *send,
                                             const void *recv, void *stream);

/*
 * The communicator's failure so far, with its message. Unlike CommGetAsyncError it looks for none,
 * and so calls no runtime: a watchdog thread asks NCCL while another thread captures a graph.
 */
infinicclResult_t iccl_foreign_error(infinicclComm_t comm);

/* Whether this thread's errors are only recorded, as the caller prints those that are any. */
void iccl_foreign_mute(bool mute);

#pragma GCC visibility pop

#endif
