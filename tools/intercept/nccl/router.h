/* The program's calls while we route. All return NCCL's code. */
#ifndef ICCL_INTERCEPT_NCCL_ROUTER_H
#define ICCL_INTERCEPT_NCCL_ROUTER_H

#include "tools/intercept/nccl/call.h"

int iccl_nccl_route_transfer(const struct iccl_nccl_call *call);

/* These take the arguments of NCCL's function of that name. */
typedef int iccl_nccl_route(const iccl_word words[ICCL_NCCL_MOST_WORDS]);
iccl_nccl_route iccl_nccl_route_GroupStart, iccl_nccl_route_GroupEnd,
    iccl_nccl_route_GroupSimulateEnd, iccl_nccl_route_CommGetAsyncError,
    iccl_nccl_route_CommDestroy, iccl_nccl_route_CommAbort, iccl_nccl_route_CommRevoke,
    iccl_nccl_route_CommShrink;

#endif
