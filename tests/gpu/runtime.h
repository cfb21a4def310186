/* CUDA or HIP, as a program of its own would call it: the stand-in, or the real one. */
#ifndef ICCL_TESTS_GPU_RUNTIME_H
#define ICCL_TESTS_GPU_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GPU_CALLS(X)                                                    \
    X(SetDevice, (int))                                                 \
    X(Malloc, (void **, size_t))                                        \
    X(MallocManaged, (void **, size_t, unsigned))                       \
    X(Free, (void *))                                                   \
    X(MemcpyAsync, (void *, const void *, size_t, int, void *))         \
    X(StreamCreateWithFlags, (void **, unsigned))                       \
    X(StreamSynchronize, (void *))                                      \
    X(StreamBeginCapture, (void *, int))                                \
    X(StreamEndCapture, (void *, void **))                              \
    X(GraphInstantiateWithFlags, (void **, void *, unsigned long long)) \
    X(GraphLaunch, (void *, void *))                                    \
    X(GraphDestroy, (void *))                                           \
    X(GraphExecDestroy, (void *))                                       \
    X(LaunchHostFunc, (void *, void (*)(void *), void *))

enum { GPU_NON_BLOCKING = 1, GPU_ANY_DIRECTION = 4, GPU_ATTACH_GLOBAL = 1, GPU_CAPTURE_GLOBAL = 0 };

#define GPU_STREAM_PER_THREAD ((void *)2)

extern struct gpu_runtime {
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define GPU_FIELD(name, parameters) int(*name) parameters;
    GPU_CALLS(GPU_FIELD)
} gpu;

/* Finds the runtime that the library has loaded, or with STATIC_CUDART takes the program's own. */
bool gpu_bind(void);
/* Memory from the driver's calls for virtual memory, as PyTorch's expandable segments are. */
void *gpu_map(int device, size_t bytes);

#endif
