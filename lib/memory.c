/* The memory helpers. They act on the thread's current device, and need no communicator. */
#include <string.h>

#include "lib/create.h"
#include "lib/holds.h"
#include "lib/registry.h"
#include "lib/report.h"

/* Chosen once, so that memory is freed by the runtime that allocated it. */
static infinicclResult_t find_device(const struct iccl_device **device)
{
    static const struct iccl_device *_Atomic chosen;
    if ((*device = chosen))
        return infinicclSuccess;
    struct iccl_settings settings;
    ICCL_TRY(iccl_comm_settings(&settings));
    ICCL_TRY(iccl_registry_open_device(settings.device, device));
    chosen = *device;
    return infinicclSuccess;
}

#define FIND_DEVICE(device)             \
    const struct iccl_device *(device); \
    ICCL_TRY(iccl_report(find_device(&(device)), __func__, -1))

infinicclResult_t infinicclMemAlloc(void **pointer, size_t bytes)
{
    ICCL_REQUIRE(pointer);
    *pointer = NULL;
    if (!bytes)
        return infinicclSuccess;
    FIND_DEVICE(device);
    return iccl_report(device->ops->allocate(device, bytes, pointer), __func__, -1);
}

infinicclResult_t infinicclMemFree(void *pointer)
{
    if (!pointer)
        return infinicclSuccess;
    FIND_DEVICE(device);
    return iccl_report(device->ops->release(device, pointer), __func__, -1);
}

static infinicclResult_t copy(const struct iccl_device *device, void *to, const void *from,
                              size_t bytes)
{
    ICCL_TRY(iccl_device_prepare(device));
    bool to_device = device->ops->owns(device, to), from_device = device->ops->owns(device, from);
    if (!to_device && !from_device) {
        memmove(to, from, bytes);
        return infinicclSuccess;
    }
    iccl_holds_await_own(NULL, 0);
    ICCL_TRY(iccl_holds_take_failure());
    enum iccl_direction direction = !from_device ? ICCL_TO_DEVICE
                                    : to_device  ? ICCL_ON_DEVICE
                                                 : ICCL_TO_HOST;
    ICCL_TRY(device->ops->copy(device, to, from, bytes, direction, NULL));
    return device->ops->stream_synchronize(device, NULL);
}

infinicclResult_t infinicclMemcpy(void *dst, const void *src, size_t bytes)
{
    if (!bytes)
        return infinicclSuccess;
    ICCL_REQUIRE(dst);
    ICCL_REQUIRE(src);
    FIND_DEVICE(device);
    return iccl_report(copy(device, dst, src, bytes), __func__, -1);
}

infinicclResult_t infinicclStreamSynchronize(void *stream)
{
    FIND_DEVICE(device);
    iccl_holds_await(device, stream);
    ICCL_TRY(iccl_report(device->ops->stream_synchronize(device, stream), __func__, -1));
    return iccl_report(iccl_holds_take_failure(), __func__, -1);
}
