/* Starts a batch that has been admitted, as a request that has room for its communicators. */
#ifndef ICCL_POST_H
#define ICCL_POST_H

#include "lib/batch.h"

/* The fast path, with no request, of one call on an idle communicator that is only a launch. */
infinicclResult_t iccl_post_launch(const struct iccl_batch *batch);

/* Waits for the calls. This thread stays inside the communicators. */
infinicclResult_t iccl_post_and_wait(const struct iccl_batch *batch, struct iccl_request *request);

/*
 * Leaves the calls to the background, and the request with no tie to this thread, which still has
 * to leave the communicators and then call iccl_progress_wake. The progress thread must be running.
 */
void iccl_post_in_background(const struct iccl_batch *batch, struct iccl_request *request);

/* The same for a batch with a hold, which takes the request over. Returns the errors so far. */
infinicclResult_t iccl_post_on_stream(const struct iccl_batch *batch, struct iccl_request *request);

#endif
