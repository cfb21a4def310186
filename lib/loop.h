/* How a caller waits: it drives its own request, and those in the background, until its own ends.
 */
#ifndef ICCL_LOOP_H
#define ICCL_LOOP_H

#include "lib/postings.h"

/* Gives the request's calls, and those in the background, one chance. */
void iccl_loop_turn(struct iccl_request *request);
/* Returns the request's result. */
infinicclResult_t iccl_loop_wait(struct iccl_request *request);
/* Drives these communicators, which this thread is inside, until `is_over`. There may be none. */
void iccl_loop_until(struct iccl_comm *const *comms, int count, bool (*is_over)(void *argument),
                     void *argument);
/* From inside: gives the communicator's calls one chance. */
void iccl_loop_poll(struct iccl_comm *comm);
/* From inside: until all that was posted to the communicator has ended. */
void iccl_loop_drain(struct iccl_comm *comm);

/* From inside: waits for one call that iccl_comm_start has left running. */
infinicclResult_t iccl_loop_finish(struct iccl_comm *comm, struct iccl_call *call);

#endif
