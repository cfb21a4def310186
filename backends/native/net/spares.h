/*
 * Blocks of memory for messages, kept for the next one. malloc alone would hand the large ones back
 * to the kernel, to be faulted in and registered with the adapter again. Not thread-safe.
 */
#ifndef ICCL_NATIVE_SPARES_H
#define ICCL_NATIVE_SPARES_H

#include <stddef.h>

#define ICCL_SPARE_SIZES 15 /* powers of two, from 256 B to 4 MiB */

/* Starts as zeros. */
struct iccl_spares {
    struct iccl_spare *idle[ICCL_SPARE_SIZES]; /* the latest first, as it may be in the cache */
    size_t idle_bytes;
};

/* Aligned to a cache line. NULL if memory is short. */
void *iccl_spare_take(struct iccl_spares *spares, size_t bytes);
/* Takes NULL. */
void iccl_spare_give_back(void *block);
/* Frees those that are idle. */
void iccl_spares_release(struct iccl_spares *spares);

#endif
