/* Records requests, and charges each with the work that any thread does for it. */
#ifndef ICCL_PROFILE_REQUESTS_H
#define ICCL_PROFILE_REQUESTS_H

#include "lib/comm.h"

/* Wraps the backend's operations, so that a communicator without a trace pays nothing. */
void iccl_profile_meter_requests(struct iccl_comm *comm);

/* As iccl_profile_calls, for a group's. It gives an asynchronous request its `trace_number`. */
void iccl_profile_posting(struct iccl_comm *comm, struct iccl_request *request,
                          const struct iccl_call *calls, int count);

/* For a request with a `trace_number`: one of its `trace_parts` has ended. */
void iccl_profile_part_end(struct iccl_request *request);

#endif
