/*
 * A vendor's runtime: memory, streams and events. Runtimes are loaded once and never unloaded, and
 * every operation is thread-safe. An operation acts on the calling thread's current device. A
 * failure is UnhandledError, with the vendor's own words in the message.
 */
#ifndef ICCL_DEVICE_H
#define ICCL_DEVICE_H

#include <stdatomic.h>

#include "common/settings/settings.h"

#define ICCL_BUS_ID_MAX 16 /* "0000:3b:00.0", in lower case, with its NUL */

enum iccl_direction { ICCL_TO_DEVICE, ICCL_TO_HOST, ICCL_ON_DEVICE };

struct iccl_device;
struct iccl_kernel_call;

/* A word in pinned memory, through which a stream and the host signal each other. See flags.h. */
typedef _Atomic uint32_t iccl_flag;
enum iccl_flag_support { ICCL_NO_FLAGS, ICCL_BY_HOST_FUNCTIONS, ICCL_BY_MEMORY_OPERATIONS };

/* CUDA's and HIP's handles for the default stream, besides NULL, and for the calling thread's. */
enum { ICCL_STREAM_LEGACY = 1, ICCL_STREAM_PER_THREAD = 2 };

/* A query returns InProgress while work is outstanding. NULL is the default stream. */
struct iccl_device_ops {
    infinicclResult_t (*select)(const struct iccl_device *device, int index);
    infinicclResult_t (*current)(const struct iccl_device *device, int *index);
    infinicclResult_t (*bus_id)(const struct iccl_device *device, int index,
                                char id[ICCL_BUS_ID_MAX]);
    /* Differs among the MIG instances of a GPU, which share its address. May be NULL. */
    uint16_t (*instance)(const struct iccl_device *device, int index);

    /* False for host memory, pinned or not. Reliable once a `select` has succeeded. */
    bool (*owns)(const struct iccl_device *device, const void *pointer);
    infinicclResult_t (*allocate)(const struct iccl_device *device, size_t bytes, void **pointer);
    infinicclResult_t (*release)(const struct iccl_device *device, void *pointer);
    infinicclResult_t (*allocate_pinned)(const struct iccl_device *device, size_t bytes,
                                         void **pointer);
    infinicclResult_t (*release_pinned)(const struct iccl_device *device, void *pointer);
    /* Ordered on the stream. */
    infinicclResult_t (*copy)(const struct iccl_device *device, void *to, const void *from,
                              size_t bytes, enum iccl_direction direction, void *stream);

    /* A stream that does not synchronise with the default one. */
    infinicclResult_t (*stream_create)(const struct iccl_device *device, void **stream);
    infinicclResult_t (*stream_destroy)(const struct iccl_device *device, void *stream);
    infinicclResult_t (*stream_query)(const struct iccl_device *device, void *stream);
    infinicclResult_t (*stream_synchronize)(const struct iccl_device *device, void *stream);
    infinicclResult_t (*stream_wait)(const struct iccl_device *device, void *stream, void *event);

    infinicclResult_t (*event_create)(const struct iccl_device *device, void **event);
    infinicclResult_t (*event_destroy)(const struct iccl_device *device, void *event);
    infinicclResult_t (*event_record)(const struct iccl_device *device, void *event, void *stream);
    infinicclResult_t (*event_query)(const struct iccl_device *device, void *event);

    /* Both are NULL where a runtime has no graphs. */
    bool (*captures)(const struct iccl_device *device, void *stream);
    /* From here on, this thread's calls do not ruin another thread's capture. */
    void (*ignore_captures)(const struct iccl_device *device);

    /* The first from ICCL_BY_HOST_FUNCTIONS on, and the others with ICCL_BY_MEMORY_OPERATIONS. */
    infinicclResult_t (*call_host)(const struct iccl_device *device, void *stream,
                                   void (*function)(void *), void *argument);
    infinicclResult_t (*write_value)(const struct iccl_device *device, void *stream,
                                     iccl_flag *flag, uint32_t value);
    infinicclResult_t (*wait_value)(const struct iccl_device *device, void *stream, iccl_flag *flag,
                                    uint32_t value);

    /*
     * Our kernels; see kernel_call.h. The first makes them ready on the current device, or says why
     * it cannot, and may wait for the device. Both are NULL where a runtime never has them.
     */
    infinicclResult_t (*load_kernels)(const struct iccl_device *device);
    infinicclResult_t (*launch)(const struct iccl_device *device,
                                const struct iccl_kernel_call *call, void *stream);
};

struct iccl_device {
    const struct iccl_device_ops *ops;
    enum iccl_device_id id;
    int count;        /* that this process can see; 0 for the CPU */
    int version;      /* the runtime's own number; 0 if it does not say */
    const char *root; /* the folder that the runtime was loaded from; "" for the CPU */
    enum iccl_flag_support flags;
};

/* Whether work on `stream` is being recorded in a graph instead of run. */
static inline bool iccl_device_captures(const struct iccl_device *device, void *stream)
{
    return device->ops->captures && device->ops->captures(device, stream);
}

/* Fails, without changing the current device, if `owns` could not tell memory apart. */
static inline infinicclResult_t iccl_device_prepare(const struct iccl_device *device)
{
    int index;
    ICCL_TRY(device->ops->current(device, &index));
    return device->ops->select(device, index);
}

/* Makes device `index` current until iccl_device_leave, which a failure does not need. */
static inline infinicclResult_t iccl_device_enter(const struct iccl_device *device, int index,
                                                  int *previous)
{
    ICCL_TRY(device->ops->current(device, previous));
    return *previous == index ? infinicclSuccess : device->ops->select(device, index);
}

static inline void iccl_device_leave(const struct iccl_device *device, int index, int previous)
{
    if (previous != index)
        device->ops->select(device, previous);
}

#endif
