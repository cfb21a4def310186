/* For our MPI router, and no part of the API: a communicator of some of another's ranks. */
#ifndef ICCL_LIB_SUBSET_H
#define ICCL_LIB_SUBSET_H

#include "infiniccl/infiniccl.h"

/* The ranks that are to form it, and how they reach each other meanwhile. */
struct iccl_subset {
    int rank, size;
    /* Gives each rank `bytes` of every rank's, in their order. */
    infinicclResult_t (*allgather)(void *context, const void *mine, void *all, size_t bytes);
    void *context;
};

/*
 * Collective over the subset alone, and fails on all its ranks or on none. Other threads may be in
 * calls on `parent`, but none may destroy it or set an option.
 */
__attribute__((visibility("default"))) infinicclResult_t
iccl_comm_make_subset(infinicclComm_t parent, const struct iccl_subset *subset,
                      infinicclComm_t *comm);

#endif
