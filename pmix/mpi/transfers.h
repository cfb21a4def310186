/* Messages of any length that are under way together on one MPI communicator. */
#ifndef ICCL_MPI_TRANSFERS_H
#define ICCL_MPI_TRANSFERS_H

#include "pmix/mpi/library.h"

struct iccl_mpi_transfer {
    iccl_mpi_handle request;
    int peer;
    int bytes;
    bool receives, done;
    void *copy; /* of a send's data, freed when it is done */
};

struct iccl_transfers {
    const struct iccl_mpi_module *mpi;
    iccl_mpi_handle comm;
    struct iccl_mpi_transfer *items;
    size_t first, count, capacity; /* those before `first` are done */
};

infinicclResult_t iccl_transfers_send(struct iccl_transfers *transfers, const void *data,
                                      size_t bytes, int peer, int tag);
/* For a few KiB. `data` is free at once. */
infinicclResult_t iccl_transfers_send_copy(struct iccl_transfers *transfers, const void *data,
                                           size_t bytes, int peer, int tag);
infinicclResult_t iccl_transfers_receive(struct iccl_transfers *transfers, void *data, size_t bytes,
                                         int peer, int tag);

/* InProgress until all are done. A message of another length than its receive is InvalidUsage. */
infinicclResult_t iccl_transfers_poll(struct iccl_transfers *transfers, bool *moved);

/* Sets `awaited[peer]` for each that has not done its part. */
infinicclResult_t iccl_transfers_awaited(struct iccl_transfers *transfers, bool *awaited);

/*
 * Cancels the receives and waits a moment for the rest. MPI cannot take back a send, or a receive
 * that has begun, so it may keep those and their memory.
 */
void iccl_transfers_drop(struct iccl_transfers *transfers);

#endif
