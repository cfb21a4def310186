/* The requests that users hold: numbers to look up, so that one that was freed is recognised. */
#ifndef ICCL_REQUEST_HANDLES_H
#define ICCL_REQUEST_HANDLES_H

#include "lib/request.h"

/* The caller has the request borrowed. */
infinicclResult_t iccl_request_handle_make(struct iccl_request *request,
                                           infinicclRequest_t *handle);
/* Keeps other threads from the request, until the caller gives it back or ends its handle. */
infinicclResult_t iccl_request_handle_borrow(infinicclRequest_t handle,
                                             struct iccl_request **request);
void iccl_request_handle_give_back(infinicclRequest_t handle);
void iccl_request_handle_end(infinicclRequest_t handle);

#endif
