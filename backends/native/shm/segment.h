/*
 * Memory that the ranks of a node share. It is a memfd, handed over an abstract socket: it has no
 * name, takes no room in /dev/shm, and ends with its last process however that ends.
 */
#ifndef ICCL_NATIVE_SEGMENT_H
#define ICCL_NATIVE_SEGMENT_H

#include <stdint.h>

#include "common/util/error.h"

struct iccl_segment_ticket {
    uint64_t name, secret;
};

struct iccl_segment {
    char *memory;
    size_t bytes;
    int file, listener; /* the maker's, until all have joined */
    struct iccl_segment_ticket ticket;
};

#define ICCL_SEGMENT_INIT ((struct iccl_segment){.file = -1, .listener = -1})

/* One rank makes it, full of zeros, and publishes segment->ticket. */
infinicclResult_t iccl_segment_make(struct iccl_segment *segment, size_t bytes);
/* Hands the memory to one guest and returns its number, or -1 if none comes in a moment. */
int iccl_segment_serve(const struct iccl_segment *segment);
/* Ends the serving. The memory stays. */
void iccl_segment_close(struct iccl_segment *segment);
infinicclResult_t iccl_segment_join(struct iccl_segment *segment, size_t bytes,
                                    const struct iccl_segment_ticket *ticket, int guest,
                                    uint64_t deadline);
void iccl_segment_release(struct iccl_segment *segment);

#endif
