/* Copying between a user's buffer and ours. */
#ifndef ICCL_KERNELS_COPY_H
#define ICCL_KERNELS_COPY_H

#include <stdint.h>
#include <string.h>

/* Like memcpy, with a loop of loads and stores. */
void iccl_copy_by_vectors(void *to, const void *from, size_t bytes);

/*
 * Like memcpy. That takes `rep movsb` for a few KiB and more, which is ten times slower on AMD's
 * Zen 3 if the destination lies just after the source within their pages. It does whenever we copy
 * from a page of ours to a large block from malloc, which starts 16 bytes into its page.
 */
static inline void iccl_copy(void *to, const void *from, size_t bytes)
{
    if (bytes >= 1024 && ((uintptr_t)to - (uintptr_t)from - 1) % 4096 < 31)
        iccl_copy_by_vectors(to, from, bytes);
    else
        memcpy(to, from, bytes);
}

#endif
