/*
 * A lane to or from a rank on another node, as a link: outbound.c and inbound.c.
 *
 * A writer stays within a window of what its reader has consumed, which bounds what that has to
 * hold. Where the transport pushes, the window is narrow until the reader has begun the message.
 */
#ifndef ICCL_NATIVE_STREAM_H
#define ICCL_NATIVE_STREAM_H

#include "backends/native/net/peer.h"

#define ICCL_WINDOW (4 * ICCL_WIRE_FRAGMENT_BYTES)
#define ICCL_FRAGMENT_OVERHEAD 256 /* what a fragment costs of a window beyond its body */

/* A Recv may come at any time, but the ranks of a collective are rarely far apart. */
static inline size_t iccl_narrow_window(enum iccl_lane lane)
{
    return lane == ICCL_LANE_P2P ? 128 * ICCL_KIB : 2 * ICCL_MIB;
}

void iccl_outbound_init(struct iccl_peer *peer, enum iccl_lane lane);
/* Takes back the user's buffers, as far as the transport allows. */
void iccl_outbound_withdraw(struct iccl_outbound *out);

void iccl_inbound_init(struct iccl_peer *peer, enum iccl_lane lane);
/* Queues a fragment, as an iccl_receiver does. */
struct iccl_transfer *iccl_inbound_accept(struct iccl_inbound *in, struct iccl_transport *transport,
                                          const struct iccl_wire_header *header, const void *body);
/* Turns down what has not arrived, so that its sender's buffer, and ours, are free. */
void iccl_inbound_refuse(struct iccl_inbound *in, bool even_pushed);

#endif
