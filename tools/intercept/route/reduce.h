/* The reductions. MPI has all ranks pass the same type and op here, so each can decide alone. */
#ifndef ICCL_ROUTE_REDUCE_H
#define ICCL_ROUTE_REDUCE_H

#include "tools/intercept/route/call.h"

/* Sets the method: libinfiniccl's arithmetic where it has the op, else a fold. Returns why not. */
const char *iccl_reduction_choose(struct iccl_route_call *call);

#endif
