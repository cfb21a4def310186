/*
 * The program may free a datatype or an op while a request still needs it. An op cannot be
 * duplicated, and must be given the very handle of its type, so such a free is put off instead.
 */
#ifndef ICCL_ROUTE_HELD_H
#define ICCL_ROUTE_HELD_H

#include "tools/intercept/route/call.h"

/* Of an open call. After a failure, which is for lack of memory, it holds nothing. */
int iccl_hold_handles(const struct iccl_route_call *call);
void iccl_release_handles(const struct iccl_route_call *call);

/* Each returns ICCL_PASS unless the handle is held. */
int iccl_route_Type_free(MPI_Datatype *type);
int iccl_route_Op_free(MPI_Op *op);

#endif
