/*
 * The context's shared memory: one segment with this process's slots, which serves every
 * communicator whose ranks on this node all have it. Each of those adds only an outbox.
 */
#ifndef ICCL_NATIVE_SHM_H
#define ICCL_NATIVE_SHM_H

#include "backends/context.h"
#include "backends/native/shm/ring.h"

struct iccl_shm {
    struct iccl_resource resource;
    uint64_t id; /* the same in all its processes */
    struct iccl_segment segment;
    struct iccl_slots slots;
    pthread_mutex_t lock;
    struct iccl_outbox *retired;
};

/* Adds one to the context. It takes over `file`, or makes a new segment for -1. */
infinicclResult_t iccl_shm_open(uint64_t id, int file, struct iccl_shm **shm);
/* Makes the caller a user of the oldest that is not among `known`; NULL if there is none. */
struct iccl_shm *iccl_shm_find_other(struct iccl_shm *const *known, int count);

static inline void iccl_shm_drop(struct iccl_shm *shm)
{
    iccl_context_drop((struct iccl_resource *)shm);
}

/*
 * A block of the segment with one rank's cells for one communicator, and the writers' ends of its
 * rings. It outlives the communicator until the other ranks have let go of it too.
 */
struct iccl_outbox {
    struct iccl_outbox *next;
    uint64_t offset;
    size_t bytes;
    const atomic_int *users; /* in the block; the caller sets it */
    int writer_count;
    struct iccl_ring_writer writers[];
};

/* The block and the writers are zeros. */
infinicclResult_t iccl_shm_make_outbox(struct iccl_shm *shm, size_t bytes, int writer_count,
                                       struct iccl_outbox **outbox);
/* It is freed some time after `*users` has come to 0. */
void iccl_shm_retire_outbox(struct iccl_shm *shm, struct iccl_outbox *outbox);

#endif
