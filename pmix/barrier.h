/*
 * A barrier among the processes of one node that needs no PMIx, for use before and after it.
 * The first to come listens on an abstract socket, and the others connect to that.
 */
#ifndef ICCL_BOOT_BARRIER_H
#define ICCL_BOOT_BARRIER_H

#include "common/util/timer.h"
#include "pmix/common.h"

struct iccl_barrier {
    char name[32];
    int size;
    int listener; /* of the first process, until all have come */
    int *peers;   /* its connections to the others; or another's one to it */
    int count;
    bool is_first;
};

/* The `size` processes give the same `key`. It needs closing after a failure too. */
infinicclResult_t iccl_barrier_open(struct iccl_barrier *barrier, uint64_t key, int size);

/* Waits up to `nap` nanoseconds. InProgress until all have come. */
infinicclResult_t iccl_barrier_enter(struct iccl_barrier *barrier, uint64_t nap);

/* After a successful entry, the first process may hand the result of an allgather to the others. */
void iccl_barrier_send(struct iccl_barrier *barrier, const struct iccl_blob *all, int count,
                       struct iccl_timer *timer);
/* False if that does not come. */
bool iccl_barrier_receive(struct iccl_barrier *barrier, int count, struct iccl_timer *timer,
                          struct iccl_blob **all);

/* After a successful entry: waits until all have called this, closed the barrier or died. */
void iccl_barrier_leave(struct iccl_barrier *barrier, uint64_t timeout);

void iccl_barrier_close(struct iccl_barrier *barrier);

#endif
