/* A lane to or from a rank on another node, as a link. */
#ifndef ICCL_NATIVE_STREAM_H
#define ICCL_NATIVE_STREAM_H

#include "backends/native/ucx/peer.h"

/* Each of these serves all lanes of a peer. */
void iccl_streams_init(struct iccl_peer *peer);
/* Turns down what is still with the sender, whose buffer UCX then lets go of. */
void iccl_streams_refuse(struct iccl_peer *peer);
/* Whether UCX still works on one of their buffers. */
bool iccl_streams_busy(struct iccl_peer *peer);
void iccl_streams_release(struct iccl_peer *peer);

/* Queues a data message. Returns UCS_INPROGRESS if it keeps UCX's `body`. */
ucs_status_t iccl_stream_accept(struct iccl_inbound *in, const struct iccl_wire_header *header,
                                void *body, size_t bytes, uint64_t attributes);

#endif
