/*
 * Buffers, streams and events, which calls lease while they run. The context has one pool for each
 * device in use, so a communicator at rest holds none of them. All of this is thread-safe.
 */
#ifndef ICCL_POOL_H
#define ICCL_POOL_H

#include "backends/team.h"

struct iccl_device_pool;

enum iccl_lease_kind {
    ICCL_LEASE_HOST,
    ICCL_LEASE_PINNED,
    ICCL_LEASE_STREAM,
    ICCL_LEASE_EVENT,
    ICCL_LEASE_KINDS
};

#define ICCL_LEASE_FLAGS 2

struct iccl_lease {
    void *handle;     /* the memory, the stream or the event */
    iccl_flag *flags; /* with pinned memory: ICCL_LEASE_FLAGS more words of it, set to 0 */
    /* The pool's. */
    struct iccl_device_pool *pool;
    struct iccl_lease *next;
    enum iccl_lease_kind kind;
    size_t bytes;
};

/* The pool of this rank's device. */
infinicclResult_t iccl_device_pool_join(const struct iccl_team *team,
                                        struct iccl_device_pool **pool);
/*
 * Takes NULL. Once a user has `failed`, pinned memory is never freed: that would wait for the
 * device, which may never finish.
 */
void iccl_device_pool_leave(struct iccl_device_pool *pool, bool failed);

/* For all but host memory, the device must be current. `bytes` is 0 for a stream or an event. */
infinicclResult_t iccl_lease_take(struct iccl_device_pool *pool, enum iccl_lease_kind kind,
                                  size_t bytes, struct iccl_lease **lease);
/* Both take a NULL lease, and leave one. What is retired may be in use still, and is not reused. */
void iccl_lease_return(struct iccl_lease **lease);
void iccl_lease_retire(struct iccl_lease **lease);

/*
 * The staged calls that have not ended, of the device's communicators. Those beside their stream
 * have yet to enqueue copies, which must not get behind a wait for the host.
 */
struct iccl_device_load {
    atomic_int beside_stream, on_stream;
};
struct iccl_device_load *iccl_device_pool_load(struct iccl_device_pool *pool);

/* How much pinned memory is on lease. */
size_t iccl_device_pool_pinned(const struct iccl_device_pool *pool);

#endif
