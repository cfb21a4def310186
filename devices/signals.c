/*
 * A runtime starts threads with a device's context and with streams. New runtimes make the context
 * when the device is first selected, and old ones at the first allocation.
 */
#include "devices/signals.h"

#include <stdatomic.h>

#include "common/util/thread.h"

static struct {
    struct iccl_device_ops guarded;
    const struct iccl_device_ops *plain;
    _Atomic uint64_t selected; /* a bit for each index, since later selections must be cheap */
} runtimes[ICCL_DEVICES];

#define RETURN_GUARDED(call)                                         \
    do {                                                             \
        struct iccl_signal_guard guard;                              \
        iccl_signals_block(&guard);                                  \
        infinicclResult_t result = runtimes[device->id].plain->call; \
        iccl_signals_restore(&guard);                                \
        return result;                                               \
    } while (0)

static infinicclResult_t select_device(const struct iccl_device *device, int index)
{
    uint64_t bit = index >= 0 && index < 64 ? UINT64_C(1) << index : 0;
    if (runtimes[device->id].selected & bit)
        return runtimes[device->id].plain->select(device, index);
    runtimes[device->id].selected |= bit;
    RETURN_GUARDED(select(device, index));
}

static infinicclResult_t allocate(const struct iccl_device *device, size_t bytes, void **pointer)
{
    RETURN_GUARDED(allocate(device, bytes, pointer));
}

static infinicclResult_t allocate_pinned(const struct iccl_device *device, size_t bytes,
                                         void **pointer)
{
    RETURN_GUARDED(allocate_pinned(device, bytes, pointer));
}

static infinicclResult_t stream_create(const struct iccl_device *device, void **stream)
{
    RETURN_GUARDED(stream_create(device, stream));
}

void iccl_device_guard_signals(struct iccl_device *device)
{
    struct iccl_device_ops *guarded = &runtimes[device->id].guarded;
    runtimes[device->id].plain = device->ops;
    *guarded = *device->ops;
    guarded->select = select_device;
    guarded->allocate = allocate;
    guarded->allocate_pinned = allocate_pinned;
    guarded->stream_create = stream_create;
    device->ops = guarded;
}
