#include "backends/pool.h"

#include <pthread.h>
#include <stdlib.h>

#include "backends/context.h"
#include "backends/device_guard.h"

/* Buffers come in powers of two from here on, so that a pool has few sizes. */
#define LEAST_BYTES (64 * ICCL_KIB)
#define KEPT_HOST_BYTES (16 * ICCL_MIB)
#define ALIGNMENT 4096

struct iccl_device_pool {
    struct iccl_resource resource;
    const struct iccl_device *device;
    int device_index;
    atomic_bool failed;
    atomic_size_t pinned;
    struct iccl_device_load load;
    pthread_mutex_t lock;
    struct iccl_lease *idle[ICCL_LEASE_KINDS], *retired;
};

static void destroy(struct iccl_lease *lease)
{
    const struct iccl_device *device = lease->pool->device;
    if (lease->kind == ICCL_LEASE_HOST)
        free(lease->handle);
    else if (lease->kind == ICCL_LEASE_STREAM)
        device->ops->stream_destroy(device, lease->handle);
    else if (lease->kind == ICCL_LEASE_EVENT)
        device->ops->event_destroy(device, lease->handle);
    else if (!lease->pool->failed || device->id == ICCL_DEVICE_CPU)
        device->ops->release_pinned(device, lease->handle);
    free(lease);
}

static void destroy_all(struct iccl_lease *list)
{
    for (struct iccl_lease *lease; (lease = list);) {
        list = lease->next;
        destroy(lease);
    }
}

static void close_pool(struct iccl_resource *resource)
{
    struct iccl_device_pool *pool = (struct iccl_device_pool *)resource;
    int previous = pool->device_index;
    iccl_device_enter(pool->device, pool->device_index, &previous);
    for (int kind = 0; kind < ICCL_LEASE_KINDS; kind++)
        destroy_all(pool->idle[kind]);
    destroy_all(pool->retired);
    iccl_device_leave(pool->device, pool->device_index, previous);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

static bool serves(struct iccl_resource *resource, const void *wish)
{
    const struct iccl_device_pool *pool = (struct iccl_device_pool *)resource;
    const struct iccl_team *team = wish;
    return pool->device == team->device && pool->device_index == iccl_team_device_index(team);
}

infinicclResult_t iccl_device_pool_join(const struct iccl_team *team, struct iccl_device_pool **out)
{
    static const struct iccl_resource_ops ops = {.close = close_pool};
    if ((*out = (struct iccl_device_pool *)iccl_context_find(&ops, serves, team)))
        return infinicclSuccess;
    struct iccl_device_pool *pool = *out = calloc(1, sizeof *pool);
    if (!pool)
        return iccl_fail_memory();
    pool->device = team->device;
    pool->device_index = iccl_team_device_index(team);
    pthread_mutex_init(&pool->lock, NULL);
    iccl_context_add(&pool->resource, &ops);
    return infinicclSuccess;
}

void iccl_device_pool_leave(struct iccl_device_pool *pool, bool failed)
{
    if (pool && failed)
        pool->failed = true;
    iccl_context_drop((struct iccl_resource *)pool);
}

static infinicclResult_t create(struct iccl_lease *lease)
{
    const struct iccl_device *device = lease->pool->device;
    switch (lease->kind) {
    case ICCL_LEASE_PINNED:
        ICCL_TRY(device->ops->allocate_pinned(
            device, lease->bytes + ICCL_LEASE_FLAGS * sizeof *lease->flags, &lease->handle));
        lease->flags = (iccl_flag *)((char *)lease->handle + lease->bytes);
        return infinicclSuccess;
    case ICCL_LEASE_STREAM:
        return device->ops->stream_create(device, &lease->handle);
    case ICCL_LEASE_EVENT:
        return device->ops->event_create(device, &lease->handle);
    default:
        if ((lease->handle = aligned_alloc(ALIGNMENT, lease->bytes)))
            return infinicclSuccess;
        return iccl_fail(infinicclSystemError,
                         "cannot allocate %zu bytes of host memory for this call; split it, or "
                         "give the job more memory",
                         lease->bytes);
    }
}

static size_t size_class(enum iccl_lease_kind kind, size_t bytes)
{
    if (kind == ICCL_LEASE_HOST && bytes > KEPT_HOST_BYTES)
        return iccl_round_up(bytes, ALIGNMENT);
    size_t size = LEAST_BYTES;
    while (size < bytes)
        size *= 2;
    return size;
}

static infinicclResult_t find(struct iccl_device_pool *pool, enum iccl_lease_kind kind,
                              size_t bytes, struct iccl_lease **out)
{
    pthread_mutex_lock(&pool->lock);
    struct iccl_lease **link = &pool->idle[kind];
    while (*link && (*link)->bytes != bytes)
        link = &(*link)->next;
    if ((*out = *link))
        *link = (*link)->next;
    pthread_mutex_unlock(&pool->lock);
    if (*out)
        return infinicclSuccess;

    struct iccl_lease *lease = malloc(sizeof *lease);
    if (!lease)
        return iccl_fail_memory();
    *lease = (struct iccl_lease){.pool = pool, .kind = kind, .bytes = bytes};
    infinicclResult_t result = create(lease);
    if (result == infinicclSuccess)
        *out = lease;
    else
        free(lease);
    return result;
}

infinicclResult_t iccl_lease_take(struct iccl_device_pool *pool, enum iccl_lease_kind kind,
                                  size_t bytes, struct iccl_lease **out)
{
    ICCL_TRY(find(pool, kind, size_class(kind, bytes), out));
    if (kind != ICCL_LEASE_PINNED)
        return infinicclSuccess;
    pool->pinned += (*out)->bytes;
    for (int i = 0; i < ICCL_LEASE_FLAGS; i++)
        (*out)->flags[i] = 0;
    return infinicclSuccess;
}

static void put(struct iccl_lease *lease, struct iccl_lease **list)
{
    if (lease->kind == ICCL_LEASE_PINNED)
        lease->pool->pinned -= lease->bytes;
    pthread_mutex_lock(&lease->pool->lock);
    lease->next = *list;
    *list = lease;
    pthread_mutex_unlock(&lease->pool->lock);
}

void iccl_lease_return(struct iccl_lease **lease)
{
    struct iccl_lease *it = *lease;
    *lease = NULL;
    if (it && it->kind == ICCL_LEASE_HOST && it->bytes > KEPT_HOST_BYTES)
        destroy(it);
    else if (it)
        put(it, &it->pool->idle[it->kind]);
}

void iccl_lease_retire(struct iccl_lease **lease)
{
    if (*lease)
        put(*lease, &(*lease)->pool->retired);
    *lease = NULL;
}

struct iccl_device_load *iccl_device_pool_load(struct iccl_device_pool *pool)
{
    return &pool->load;
}

size_t iccl_device_pool_pinned(const struct iccl_device_pool *pool)
{
    return pool->pinned;
}
