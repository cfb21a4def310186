/* The collectives that only move data. They travel as bytes, unless a codec needs to know more. */
#ifndef ICCL_ROUTE_MOVE_H
#define ICCL_ROUTE_MOVE_H

#include "tools/intercept/route/call.h"

extern const struct iccl_route_method iccl_route_move;
/* The same as a part of another call, always as bytes, so that no codec changes them. */
extern const struct iccl_route_method iccl_route_move_bytes;

#endif
