/* For a program that runs our kernels by themselves, on the first NVIDIA GPU or its stand-in. */
#ifndef ICCL_TESTS_ON_GPU_H
#define ICCL_TESTS_ON_GPU_H

#include <err.h>
#include <stdlib.h>

#include "devices/kernel_call.h"
#include "lib/registry.h"

#define MUST(call) ((call) ? errx(EXIT_FAILURE, "%s: %s", #call, iccl_error_message()) : (void)0)

static const struct iccl_device *gpu;
static void *stream;

static inline void open_gpu(void)
{
    int version; /* this links libinfiniccl, beside which the module of kernels is found */
    MUST(infinicclGetVersion(&version));
    MUST(iccl_registry_open_device(ICCL_DEVICE_NVIDIA, &gpu));
    MUST(gpu->ops->select(gpu, 0));
    MUST(gpu->ops->load_kernels(gpu));
    MUST(gpu->ops->stream_create(gpu, &stream));
}

static inline char *allocate(bool on_device, size_t bytes)
{
    void *memory;
    MUST((on_device ? gpu->ops->allocate : gpu->ops->allocate_pinned)(gpu, bytes, &memory));
    return memory;
}

static inline void copy(void *to, const void *from, size_t bytes, enum iccl_direction direction)
{
    MUST(gpu->ops->copy(gpu, to, from, bytes, direction, stream));
    MUST(gpu->ops->stream_synchronize(gpu, stream));
}

#endif
