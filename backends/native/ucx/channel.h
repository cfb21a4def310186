/* A communicator's use of the worker: who gets each message, and those that are not data. */
#ifndef ICCL_NATIVE_CHANNEL_H
#define ICCL_NATIVE_CHANNEL_H

#include "backends/native/ucx/worker.h"

infinicclResult_t iccl_channel_open(struct iccl_network *network,
                                    const struct iccl_net_setup *setup, struct iccl_net **net);

/* UCX's callback for every message. */
ucs_status_t iccl_channels_receive(void *worker, const void *header, size_t header_bytes,
                                   void *body, size_t body_bytes, const ucp_am_recv_param_t *param);
/* Under the lock. Returns whether anything happened. */
bool iccl_channels_progress(struct iccl_worker *worker);
/* One turn of a bounded wait, in which other threads get the lock. Returns whether to go on. */
bool iccl_channels_linger(struct iccl_worker *worker, uint64_t deadline);

/* How long a rank that has failed waits for its last words to go out, and for UCX to let go. */
#define ICCL_ALARM_TIME (500 * ICCL_MILLISECOND)
#define ICCL_RELEASE_TIME ICCL_SECOND

#endif
