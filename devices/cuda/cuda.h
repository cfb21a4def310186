/* The runtimes that have CUDA's shape under some prefix. */
#ifndef ICCL_DEVICES_CUDA_H
#define ICCL_DEVICES_CUDA_H

#include "devices/vendor.h"

/* X(name, parameters) for each call that returns a status, in terms of the runtime's own types. */
#define ICCL_CUDA_CALLS(X, stream, event, copy_kind, attributes)      \
    X(GetDeviceCount, (int *))                                        \
    X(SetDevice, (int))                                               \
    X(GetDevice, (int *))                                             \
    X(DeviceGetPCIBusId, (char *, int, int))                          \
    X(PointerGetAttributes, (attributes *, const void *))             \
    X(Malloc, (void **, size_t))                                      \
    X(Free, (void *))                                                 \
    X(MemcpyAsync, (void *, const void *, size_t, copy_kind, stream)) \
    X(StreamCreateWithFlags, (stream *, unsigned))                    \
    X(StreamDestroy, (stream))                                        \
    X(StreamQuery, (stream))                                          \
    X(StreamSynchronize, (stream))                                    \
    X(StreamWaitEvent, (stream, event, unsigned))                     \
    X(EventCreateWithFlags, (event *, unsigned))                      \
    X(EventDestroy, (event))                                          \
    X(EventQuery, (event))                                            \
    X(GetLastError, (void))

/* Likewise for NVIDIA's driver. */
#define ICCL_CUDA_DRIVER_CALLS(X, stream, address, uuid)            \
    X(DeviceGet, (int *, int))                                      \
    X(DeviceGetUuid_v2, (uuid *, int))                              \
    X(StreamWriteValue32_v2, (stream, address, uint32_t, unsigned)) \
    X(StreamWaitValue32_v2, (stream, address, uint32_t, unsigned))

enum {
    ICCL_CUDA_OLD_DRIVER = 35,
    ICCL_CUDA_NO_DEVICE = 100,
    ICCL_CUDA_NOT_READY = 600,
    ICCL_CUDA_TO_DEVICE = 1,
    ICCL_CUDA_TO_HOST = 2,
    ICCL_CUDA_ON_DEVICE = 3,
    ICCL_CUDA_NON_BLOCKING = 1,
    ICCL_CUDA_NO_TIMING = 2,
    ICCL_CUDA_CAPTURE_IMPLICIT = 906,
    ICCL_CUDA_NOT_CAPTURING = 0,
    ICCL_CUDA_CAPTURE_RELAXED = 2,
    ICCL_CUDA_UUID_BYTES = 16,
    ICCL_CUDA_WAIT_GEQ = 0,
    /* NVIDIA's kinds of memory, in the first word of a pointer's attributes. */
    ICCL_CUDA_UNREGISTERED = 0,
    ICCL_CUDA_PINNED = 1,
    ICCL_CUDA_ATTRIBUTE_WORDS = 64,
};

struct iccl_cuda_dialect {
    const char *prefix;
    const char *allocate_pinned, *release_pinned; /* without the prefix */
    bool is_original; /* the others number their kinds of memory in ways that must be learnt */
};

infinicclResult_t iccl_cuda_open(const struct iccl_vendor *vendor, void *library,
                                 struct iccl_device **device);

#endif
