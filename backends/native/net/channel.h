/* A communicator's use of the network: who gets each message, and those that are not data. */
#ifndef ICCL_NATIVE_CHANNEL_H
#define ICCL_NATIVE_CHANNEL_H

#include "backends/native/net/state.h"

iccl_receiver iccl_channels_receive;
/* Makes the peer if it is new, without connecting. NULL if memory is short. */
struct iccl_peer *iccl_channel_peer(struct iccl_channel *channel, int rank);

/* Under the lock. Returns whether anything happened. See iccl_tcp_progress for `thorough`. */
bool iccl_channels_progress(struct iccl_network *network, bool thorough);
/* One turn of a bounded wait, in which other threads get the lock. Returns whether to go on. */
bool iccl_channels_linger(struct iccl_network *network, uint64_t deadline);

/* How long a rank that has failed waits for its last words to go out, and for UCX to let go. */
#define ICCL_ALARM_TIME (500 * ICCL_MILLISECOND)
#define ICCL_RELEASE_TIME ICCL_SECOND

#endif
