/* The module of CUDA kernels, as its loader sees it. Each takes a struct iccl_kernel_call. */
#ifndef ICCL_CUDA_KERNELS_ENTRIES_H
#define ICCL_CUDA_KERNELS_ENTRIES_H

#include "devices/kernel_call.h"

/*
 * A grid has a row for each message. A block takes one frame, or ICCL_REDUCE_BLOCK elements of a
 * REDUCE. An ENCODE is `encode` into the workspace and then `pack`, and a RANGE is `scan` into the
 * workspace and then one block of `range`.
 */
#define ICCL_CUDA_KERNELS(X) X(reduce) X(scan) X(range) X(encode) X(pack) X(decode)
#define ICCL_BLOCK_THREADS 128U
#define ICCL_REDUCE_BLOCK (8 * ICCL_BLOCK_THREADS)

ICCL_HOST_DEVICE unsigned iccl_scan_blocks(size_t count)
{
    return (unsigned)iccl_min(count / ICCL_REDUCE_BLOCK + 1,
                              ICCL_RANGE_WORKSPACE / (2 * sizeof(double)));
}

/* What kernels_cuda.so exports as ICCL_CUDA_IMAGE. */
struct iccl_cuda_image {
    int version;       /* INFINICCL_VERSION_CODE */
    size_t call_bytes; /* of a struct iccl_kernel_call */
    const void *fatbin;
};

#define ICCL_CUDA_IMAGE "iccl_cuda_image"

#endif
