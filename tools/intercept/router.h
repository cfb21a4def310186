/* What route_ompi.so and route_mpich.so offer: the part of interception that needs mpi.h. */
#ifndef ICCL_INTERCEPT_ROUTER_H
#define ICCL_INTERCEPT_ROUTER_H

#include "tools/intercept/mpi_calls.h"
#include "tools/intercept/shim.h"

#define ICCL_ROUTER "iccl_router"
/* From a collective, in place of MPI's error code: nothing was done, and MPI is to run it. */
#define ICCL_PASS (-1)

struct iccl_router {
    /* Right after MPI_Init, and collective over MPI_COMM_WORLD. Returns MPI's error code. */
    int (*start)(void);
    size_t (*bytes)(int count, iccl_word type);
    const void *in_place;
    /* With the arguments of the MPI function of that name. */
#define X(name, count, bytes) void *name;
    ICCL_MPI_ROUTED(X)
#undef X
};

#endif
