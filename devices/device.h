/*
 * A vendor's runtime: memory, streams and events. Runtimes are loaded once and never unloaded, and
 * every operation is thread-safe. An operation acts on the calling thread's current device. A
 * failure is UnhandledError, with the vendor's own words in the message.
 */
#ifndef ICCL_DEVICE_H
#define ICCL_DEVICE_H

#include "common/settings/settings.h"

#define ICCL_BUS_ID_MAX 16 /* "0000:3b:00.0", in lower case, with its NUL */

enum iccl_direction { ICCL_TO_DEVICE, ICCL_TO_HOST, ICCL_ON_DEVICE };

struct iccl_device;

/* A query returns InProgress while work is outstanding. NULL is the default stream. */
struct iccl_device_ops {
    infinicclResult_t (*select)(const struct iccl_device *device, int index);
    infinicclResult_t (*current)(const struct iccl_device *device, int *index);
    infinicclResult_t (*bus_id)(const struct iccl_device *device, int index,
                                char id[ICCL_BUS_ID_MAX]);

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

    /* NULL where a runtime has no graphs. */
    bool (*captures)(const struct iccl_device *device, void *stream);
};

struct iccl_device {
    const struct iccl_device_ops *ops;
    enum iccl_device_id id;
    int count;        /* that this process can see; 0 for the CPU */
    int version;      /* the runtime's own number; 0 if it does not say */
    const char *root; /* the folder that the runtime was loaded from; "" for the CPU */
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
