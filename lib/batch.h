/* The calls that a thread makes together, from when it has entered their communicators. */
#ifndef ICCL_BATCH_H
#define ICCL_BATCH_H

#include "lib/holds.h"

struct iccl_batch {
    int count; /* of communicators, in the order of their handles */
    struct iccl_comm **comms;
    struct iccl_call *calls;
    int *ends; /* of each communicator's calls */

    /* From iccl_batch_admit. */
    bool on_device;         /* all its buffers are */
    bool needs_host;        /* some call is more than a launch */
    struct iccl_hold *hold; /* if so, and the calls are to return once they are on their streams */
};

static inline int iccl_batch_first(const struct iccl_batch *batch, int comm)
{
    return comm ? batch->ends[comm - 1] : 0;
}

/*
 * Decides how calls on communicators `with_devices` will follow their streams, and may wait for a
 * vendor's library to start. After a refusal nothing has changed. A `request` gets a hold
 * only for ICCL_PATH_CODED.
 */
infinicclResult_t iccl_batch_admit(struct iccl_batch *batch, bool request);

/* Once they have been started: enqueues what their backends have left to this thread. */
void iccl_batch_enqueue(const struct iccl_batch *batch);

/* The calls will end with this error, and the communicators keep it. */
void iccl_batch_fail(const struct iccl_batch *batch, infinicclResult_t error);
/* Runs `work`, which may block in a runtime, while other threads advance the communicators. */
infinicclResult_t iccl_batch_run_outside(const struct iccl_batch *batch,
                                         infinicclResult_t (*work)(void *), void *argument);
/* The same, and its failure is the batch's. */
infinicclResult_t iccl_batch_step_outside(const struct iccl_batch *batch,
                                          infinicclResult_t (*work)(void *), void *argument);

#endif
