/*
 * A bootstrap over the world's store, for ranks whose communicator has failed. An allgather goes
 * through rank 0. After a death it may end well on some ranks and fail on others.
 */
#ifndef ICCL_STORE_BOOT_H
#define ICCL_STORE_BOOT_H

#include "lib/comm.h"

/* Beyond its time-out, how long a rank gives another to notice the same and to say so. */
static inline uint64_t iccl_store_grace(uint64_t timeout)
{
    return iccl_max(timeout / 16, ICCL_SECOND);
}

struct iccl_store_boot {
    struct iccl_boot boot;
    const struct iccl_team *team;
    struct iccl_comm *parent; /* which this thread is inside, and drives while it waits */
    uint64_t rounds;
    infinicclResult_t failure; /* sticky */
    char message[ICCL_MESSAGE_MAX];
};

/* It needs no closing. */
void iccl_store_boot_init(struct iccl_store_boot *boot, const struct iccl_team *team,
                          struct iccl_comm *parent);

#endif
