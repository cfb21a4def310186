/* The collectives, each with the type of MPI's own. Any may return ICCL_PASS. */
#ifndef ICCL_ROUTE_H
#define ICCL_ROUTE_H

#include "tools/intercept/route/link.h"

#define X(name, count, bytes) __typeof__(PMPI_##name) iccl_route_##name;
ICCL_MPI_ROUTED(X)
#undef X

#endif
