/* Our kernels on NVIDIA's GPUs: the module kernels_cuda.so, through the driver. */
#ifndef ICCL_CUDA_LAUNCH_H
#define ICCL_CUDA_LAUNCH_H

#include "common/util/error.h"
#include "devices/kernel_call.h"

/* X(name, parameters) for the driver's calls, all from CUDA 12.0, in terms of its own types. */
#define ICCL_CUDA_KERNEL_CALLS(X, library, kernel, function, stream, jit, option, status)  \
    X(LibraryLoadData,                                                                     \
      (library *, const void *, jit *, void **, unsigned, option *, void **, unsigned))    \
    X(LibraryGetKernel, (kernel *, library, const char *))                                 \
    X(KernelGetFunction, (function *, kernel))                                             \
    X(LaunchKernel, (function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
                     unsigned, stream, void **, void **))                                  \
    X(GetErrorString, (status, const char **))

/* As `load_kernels` and `launch` in device.h. The device's context must be current. */
infinicclResult_t iccl_cuda_load_kernels(void);
infinicclResult_t iccl_cuda_launch(const struct iccl_kernel_call *call, void *stream);

#endif
