/* The host as a device: all work is done by the time its call returns. */
#include <stdlib.h>
#include <string.h>

#include "common/util/arena.h"
#include "devices/vendor.h"

/* From this size on, other ranks gain from reading a buffer in place. */
#define LEAST_SHARED_BYTES (32 * ICCL_KIB)

#define UNUSED __attribute__((unused))
#define CPU const struct iccl_device *device UNUSED

static infinicclResult_t select_device(CPU, int index UNUSED)
{
    return infinicclSuccess;
}

static infinicclResult_t current(CPU, int *index)
{
    *index = -1;
    return infinicclSuccess;
}

static infinicclResult_t bus_id(CPU, int index UNUSED, char id[ICCL_BUS_ID_MAX])
{
    *id = '\0';
    return infinicclSuccess;
}

static bool owns(CPU, const void *pointer UNUSED)
{
    return false;
}

static infinicclResult_t allocate(CPU, size_t bytes, void **pointer)
{
    if (bytes >= LEAST_SHARED_BYTES && (*pointer = iccl_arena_allocate(bytes)))
        return infinicclSuccess;
    if (bytes > (size_t)__PTRDIFF_MAX__ || posix_memalign(pointer, 256, bytes) != 0)
        return iccl_fail(infinicclSystemError, "cannot allocate %zu bytes", bytes);
    return infinicclSuccess;
}

static infinicclResult_t release(CPU, void *pointer)
{
    if (!iccl_arena_release(pointer))
        free(pointer);
    return infinicclSuccess;
}

static infinicclResult_t copy(CPU, void *to, const void *from, size_t bytes,
                              enum iccl_direction direction UNUSED, void *stream UNUSED)
{
    memmove(to, from, bytes);
    return infinicclSuccess;
}

static infinicclResult_t create(CPU, void **handle)
{
    *handle = NULL;
    return infinicclSuccess;
}

static infinicclResult_t done(CPU, void *handle UNUSED)
{
    return infinicclSuccess;
}

static infinicclResult_t ordered(CPU, void *first UNUSED, void *second UNUSED)
{
    return infinicclSuccess;
}

static const struct iccl_device_ops ops = {
    .select = select_device,
    .current = current,
    .bus_id = bus_id,
    .owns = owns,
    .allocate = allocate,
    .release = release,
    .allocate_pinned = allocate,
    .release_pinned = release,
    .copy = copy,
    .stream_create = create,
    .stream_destroy = done,
    .stream_query = done,
    .stream_synchronize = done,
    .stream_wait = ordered,
    .event_create = create,
    .event_destroy = done,
    .event_record = ordered,
    .event_query = done,
};

const struct iccl_device iccl_cpu = {.ops = &ops, .id = ICCL_DEVICE_CPU, .root = ""};
