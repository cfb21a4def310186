#include "devices/cuda/launch.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "common/util/module.h"
#include "devices/cuda/kernels/entries.h"
#include "devices/vendor.h"

#define FIELD(name, parameters) int(*name) parameters;
static struct {
    ICCL_CUDA_KERNEL_CALLS(FIELD, void *, void *, void *, void *, int, int, int)
} driver;

#define HANDLE(name) void *name;
static struct {
    ICCL_CUDA_KERNELS(HANDLE)
} kernels;

static infinicclResult_t opened;
static char why_not[ICCL_MESSAGE_MAX];

#define CALL(name, ...) check(#name, driver.name(__VA_ARGS__))

static infinicclResult_t check(const char *name, int status)
{
    const char *text = NULL;
    if (!status)
        return infinicclSuccess;
    driver.GetErrorString(status, &text);
    return iccl_fail(infinicclUnhandledError, "cu%s failed on our kernels: %s (%d)", name,
                     text ? text : "unknown error", status);
}

static infinicclResult_t open_module(void)
{
    const struct iccl_cuda_image *image = iccl_module_load("kernels", "cuda", ICCL_CUDA_IMAGE);
    if (!image)
        return iccl_fail(infinicclNotSupported, "%s; build InfiniCCL where nvcc is", dlerror());
    if (image->version != INFINICCL_VERSION_CODE ||
        image->call_bytes != sizeof(struct iccl_kernel_call))
        return iccl_fail(infinicclNotSupported,
                         "kernels_cuda.so is of another release of InfiniCCL; install both anew");
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), *module;
    if (!library)
        return iccl_fail(infinicclNotSupported, "the runtime has not loaded libcuda.so.1");
#define BIND(name, parameters) ICCL_TRY(iccl_vendor_bind(library, "cu", #name, &driver.name));
    ICCL_CUDA_KERNEL_CALLS(BIND, , , , , , , )
    ICCL_TRY(CALL(LibraryLoadData, &module, image->fatbin, NULL, NULL, 0, NULL, NULL, 0));
#define FIND(name) ICCL_TRY(CALL(LibraryGetKernel, &kernels.name, module, "iccl_" #name));
    ICCL_CUDA_KERNELS(FIND)
    return infinicclSuccess;
}

static void open_once(void)
{
    opened = open_module();
    snprintf(why_not, sizeof why_not, "%s", iccl_error_message());
}

/* At its first launch CUDA would load a kernel lazily, and may wait for the device to do so. */
infinicclResult_t iccl_cuda_load_kernels(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_once);
    if (opened != infinicclSuccess)
        return iccl_fail(opened, "%s", why_not);
    void *function;
#define LOAD(name) ICCL_TRY(CALL(KernelGetFunction, &function, kernels.name));
    ICCL_CUDA_KERNELS(LOAD)
    return infinicclSuccess;
}

static infinicclResult_t launch(void *kernel, size_t blocks, const struct iccl_kernel_call *call,
                                void *stream)
{
    void *parameters[] = {(void *)call};
    return blocks ? CALL(LaunchKernel, kernel, (unsigned)blocks, call->message_count, 1,
                         ICCL_BLOCK_THREADS, 1, 1, 0, stream, parameters, NULL)
                  : infinicclSuccess;
}

infinicclResult_t iccl_cuda_launch(const struct iccl_kernel_call *call, void *stream)
{
    size_t count = 0;
    for (int i = 0; i < call->message_count; i++)
        count = iccl_max(count, call->messages[i].count);
    const size_t frames = iccl_message_frames(call->type, count);
    switch (call->kind) {
    case ICCL_KERNEL_REDUCE:
        return launch(kernels.reduce, iccl_divide_up(count, ICCL_REDUCE_BLOCK), call, stream);
    case ICCL_KERNEL_RANGE:
        ICCL_TRY(launch(kernels.scan, iccl_scan_blocks(count), call, stream));
        return launch(kernels.range, 1, call, stream);
    case ICCL_KERNEL_ENCODE:
        ICCL_TRY(launch(kernels.encode, frames, call, stream));
        return launch(kernels.pack, frames, call, stream);
    default:
        return launch(kernels.decode, frames, call, stream);
    }
}
