/* Copying to memory that is too large to stay in the cache. */
#ifndef ICCL_KERNELS_STREAM_H
#define ICCL_KERNELS_STREAM_H

#include <stddef.h>

/* From this size on, a destination would only push everything else out of the last cache. */
size_t iccl_stream_threshold(void);

/* Like memcpy, but where the CPU can, it neither reads the destination nor keeps it cached. */
void iccl_stream_copy(void *to, const void *from, size_t bytes);

#endif
