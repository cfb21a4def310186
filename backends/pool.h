/*
 * Buffers, streams and events, which calls lease while they run. The context has one pool for each
 * device in use, so a communicator at rest holds none of them. All of this is thread-safe.
 */
#ifndef ICCL_POOL_H
#define ICCL_POOL_H

#include "backends/call.h"
#include "backends/team.h"

struct iccl_device_pool;

enum iccl_lease_kind {
    ICCL_LEASE_HOST,
    ICCL_LEASE_PINNED,
    ICCL_LEASE_STREAM,
    ICCL_LEASE_EVENT,
    ICCL_LEASE_KINDS
};

struct iccl_lease {
    void *handle; /* the memory, the stream or the event */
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
 * For a backend's `post`, with the device current: sets the call's `on_device`, and its `posted` if
 * it has to follow its stream.
 */
infinicclResult_t iccl_lease_posted_event(struct iccl_device_pool *pool,
                                          const struct iccl_team *team, struct iccl_call *call);

#endif
