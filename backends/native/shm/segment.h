/*
 * Memory that the processes of a node share. It is a memfd: it has no name, takes no room in
 * /dev/shm, and ends with its last process however that ends. Each process extends it for its own
 * use, on its own NUMA node, and maps what the others have added when it first needs that.
 * Thread-safe.
 */
#ifndef ICCL_NATIVE_SEGMENT_H
#define ICCL_NATIVE_SEGMENT_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#include "common/util/error.h"

#define ICCL_EXTENT_BYTES (2 * ICCL_MIB) /* the unit of mapping, and the largest block */
#define ICCL_EXTENTS_MAX 32768

/* All that the first extent holds. */
struct iccl_segment_head {
    _Atomic uint64_t last_extent;
    atomic_bool told_of_loss; /* see native/lossy_notice.h */
};

struct iccl_segment {
    int file;
    pthread_mutex_t lock;
    uint64_t next, end; /* what is left of this process's latest extent */
    struct iccl_free_block *free_blocks;
    char *_Atomic *extents;
};

/* Takes over `file`, or makes a new one for -1. It needs closing after a failure too. */
infinicclResult_t iccl_segment_open(struct iccl_segment *segment, int file);
void iccl_segment_close(struct iccl_segment *segment);

static inline struct iccl_segment_head *iccl_segment_head(const struct iccl_segment *segment)
{
    return (struct iccl_segment_head *)segment->extents[0];
}

/* A block of zeros, which takes memory only where it is touched. Its offset is never 0. */
infinicclResult_t iccl_segment_allocate(struct iccl_segment *segment, size_t bytes,
                                        uint64_t *offset);
void iccl_segment_free(struct iccl_segment *segment, uint64_t offset, size_t bytes);

char *iccl_segment_map(struct iccl_segment *segment, uint64_t offset) __attribute__((cold));

/* Where any process's block lies in this one. NULL, with a message, if it cannot be mapped. */
static inline char *iccl_segment_at(struct iccl_segment *segment, uint64_t offset)
{
    char *extent = atomic_load_explicit(
        &segment->extents[offset / ICCL_EXTENT_BYTES % ICCL_EXTENTS_MAX], memory_order_acquire);
    return ICCL_UNLIKELY(!extent) ? iccl_segment_map(segment, offset)
                                  : extent + offset % ICCL_EXTENT_BYTES;
}

#endif
