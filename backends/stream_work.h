/*
 * What the thread that makes a call puts on its stream. A backend only writes it down, and leaves
 * it with the team. The thread then enqueues it from outside the communicator, since the runtime
 * may block on a full stream, whose work may be waiting for the communicator to advance.
 *
 * A call that needs the host has all its work on the device enqueued at once, with flags between
 * the steps. So the host's part makes no call into the runtime, and nothing that the stream waits
 * for can be queued behind it.
 */
#ifndef ICCL_STREAM_WORK_H
#define ICCL_STREAM_WORK_H

#include "backends/team.h"

/* A group of calls in a vendor's library. */
struct iccl_group_launch {
    const struct iccl_group_launch_ops *ops;
    struct iccl_group_launch *next;
    uint64_t order; /* the same on all ranks. Launches that run together are listed by it */
};

struct iccl_group_launch_ops {
    /* Returns once the list is on its streams, or a communicator of it has failed. */
    infinicclResult_t (*run)(struct iccl_group_launch *first);
    /* For one from `plan_launch`. */
    void (*release)(struct iccl_group_launch *launch);
};

struct iccl_stream_step {
    enum { ICCL_STREAM_COPY, ICCL_STREAM_WRITE, ICCL_STREAM_WAIT, ICCL_STREAM_LAUNCH } action;
    enum iccl_direction direction;
    void *to; /* or the flag, or the launch */
    const void *from;
    size_t amount; /* bytes, or the flag's value */
};

/* Of one call. */
struct iccl_stream_work {
    struct iccl_stream_work *next;
    const struct iccl_team *team;
    void *stream;
    bool starts_early; /* it needs nothing of the work before it, which may need it */
    struct iccl_stream_step *steps;
    size_t count, capacity, done;
};

/* Appends empty work to the team's. */
infinicclResult_t iccl_stream_work_begin(struct iccl_team *team, void *stream,
                                         struct iccl_stream_work **work);
/* Takes over a launch, even if it fails. */
infinicclResult_t iccl_stream_work_add(struct iccl_stream_work *work, struct iccl_stream_step step);

/* These take a list. The first enqueues, of each that starts early, what precedes its first wait.
 */
infinicclResult_t iccl_stream_work_start(struct iccl_stream_work *first);
infinicclResult_t iccl_stream_work_finish(struct iccl_stream_work *first);
void iccl_stream_work_release(struct iccl_stream_work *first);

#endif
