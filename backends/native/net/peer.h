/* Sending to a rank: which transport carries what. */
#ifndef ICCL_NATIVE_PEER_H
#define ICCL_NATIVE_PEER_H

#include "backends/native/net/state.h"

/* Connects, and chooses the carrier. Returns whether that may be given a user's buffer. */
bool iccl_peer_prepare(struct iccl_peer *peer);

/* Fills in the key, the source and the credit of a transfer's header, and sends it. */
void iccl_peer_send(struct iccl_peer *peer, struct iccl_endpoint *endpoint,
                    struct iccl_transfer *transfer);

/* These send a copy of a small message, and do not wait. The first always takes TCP. */
void iccl_peer_notify(struct iccl_peer *peer, struct iccl_wire_header header, const void *body);
/* The second takes the way of the peer's own data, and stays in order with our replies to that. */
void iccl_peer_reply(struct iccl_peer *peer, struct iccl_wire_header header);

#endif
