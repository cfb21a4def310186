/*
 * Functions that we export and the program's MPI lacks, by way of those that it has. A program that
 * looks for them at run time, as mpi4py's binary packages do, finds ours and so calls them.
 */
#ifndef ICCL_ROUTE_FALLBACK_H
#define ICCL_ROUTE_FALLBACK_H

#include <mpi.h>

#include "tools/intercept/router.h"

/* See `narrow` in struct iccl_router. */
int iccl_fallback_narrow(const struct iccl_route_entry *entry, const char *pattern,
                         iccl_word words[ICCL_MOST_WORDS], void *function);

/* Unlike MPI's own, they count an inactive persistent request as complete. */
int iccl_fallback_Request_get_status_all(int count, const MPI_Request *handles, int *done,
                                         MPI_Status *statuses);
int iccl_fallback_Request_get_status_any(int count, const MPI_Request *handles, int *index,
                                         int *done, MPI_Status *status);
int iccl_fallback_Request_get_status_some(int count, const MPI_Request *handles, int *ended,
                                          int *indices, MPI_Status *statuses);

#endif
