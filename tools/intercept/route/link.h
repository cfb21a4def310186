/*
 * The libinfiniccl communicator behind an MPI one.
 *
 * All ranks must decide alike whether a call is routed. So a decision rests only on what MPI makes
 * them share: the communicator, a reduction's type and op, a call's bytes, and the calls before it.
 */
#ifndef ICCL_ROUTE_LINK_H
#define ICCL_ROUTE_LINK_H

#include <mpi.h>

#include "common/settings/settings.h"
#include "tools/intercept/router.h"

#ifdef MPICH
#define ICCL_IN_PLACE(buffer) ((intptr_t)(buffer) == -1) /* its macro casts a number */
#else
#define ICCL_IN_PLACE(buffer) ((buffer) == MPI_IN_PLACE)
#endif

struct iccl_route_link {
    MPI_Comm mpi;
    int rank, size;
    infinicclComm_t comm; /* NULL until it is connected */
    int slot;             /* a number that no other connected link has */
    bool declined, on_device, compresses;
    size_t calls, bytes;
};

/* A communicator of this process alone, on which errors return. Use a link's slot as the tag. */
extern MPI_Comm iccl_self;

/* Collective over MPI_COMM_WORLD. Until it has succeeded, there are no links. */
int iccl_links_start(const struct iccl_settings *settings);

/* NULL if calls on `mpi` go to MPI. */
struct iccl_route_link *iccl_link_find(MPI_Comm mpi);

/*
 * Whether to route a valid call. Collective, since it may connect. `bytes` is the same on all
 * ranks. After true, this thread keeps MPI moving while it waits, until iccl_link_leave.
 */
bool iccl_link_enter(struct iccl_route_link *link, size_t bytes);

/* Each ends a routed call and returns MPI's code, after calling the error handler for a failure. */
int iccl_link_leave(const struct iccl_route_link *link, infinicclResult_t result);
int iccl_link_fail(const struct iccl_route_link *link, int error);

#endif
