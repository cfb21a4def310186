/*
 * The libinfiniccl communicator behind an MPI one.
 *
 * All ranks must decide alike whether a call is routed. So a decision rests only on what MPI makes
 * them share: the communicator, the calls on it so far, a call's form, and a reduction's type, op
 * and count.
 */
#ifndef ICCL_ROUTE_LINK_H
#define ICCL_ROUTE_LINK_H

#include <mpi.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "common/settings/settings.h"
#include "tools/intercept/router.h"

#define ICCL_ROUTE_INVALID "invalid argument"

struct iccl_route_link {
    MPI_Comm mpi; /* MPI_COMM_NULL once the program has freed it */
    int rank, size;
    infinicclComm_t comm; /* NULL until it is connected */
    const char *refusal;  /* why it never will be; or NULL */
    unsigned calls;
    atomic_int users;                  /* the program, and its requests */
    LIST_ENTRY(iccl_route_link) entry; /* among those that are connected */
};

/* What holds for all links, from iccl_links_start on. */
extern struct iccl_route_links {
    MPI_Comm self;       /* of this process alone. Errors on it return. */
    bool on_device;      /* this rank has a GPU */
    bool edits_requests; /* of any rank; see fortran_edits_requests */
    bool defers;         /* see --iccl-mismatch */
    /* The codec applies to calls that only move data; and it may change them. */
    bool codec_moves, approximates_moves;
} iccl_links;

/* Collective over MPI_COMM_WORLD. Until it has succeeded, there are no links. */
int iccl_links_start(const struct iccl_settings *settings, bool edits_requests);
/* In its place. */
void iccl_links_refuse(const char *reason);

/* NULL, with the reason, if calls on `mpi` go to MPI. */
struct iccl_route_link *iccl_link_find(MPI_Comm mpi, const char **reason);

/* Connects a new communicator, since its first call may be one that must not wait for that. */
void iccl_link_adopt(MPI_Comm parent, MPI_Comm mpi);

/* Connects it if need be, and is then collective. Returns why a call of this form cannot use it. */
const char *iccl_link_ready(struct iccl_route_link *link, enum iccl_mpi_form form);

/* Collective. Another link of the same ranks, whose calls have an order of their own; or NULL. */
struct iccl_route_link *iccl_link_duplicate(const struct iccl_route_link *link);

/* The last user's release disconnects and frees it. */
void iccl_link_release(struct iccl_route_link *link);

/* Between these two, this thread keeps MPI moving while it waits. A new call passes its link. */
void iccl_link_enter(struct iccl_route_link *link);
/* Returns MPI's code `error`, after calling the error handler for a failure. */
int iccl_link_leave(const struct iccl_route_link *link, int error);

/* Either may be device memory. */
infinicclResult_t iccl_link_copy(void *to, const void *from, size_t bytes);

#endif
