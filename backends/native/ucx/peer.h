/* Private to this folder: the state of the network, and of each rank that we are in contact with.
 */
#ifndef ICCL_NATIVE_PEER_H
#define ICCL_NATIVE_PEER_H

#include <pthread.h>

#include "backends/native/ucx/net.h"
#include "backends/native/ucx/ucx.h"
#include "backends/native/ucx/wire.h"

#define ICCL_FLIGHTS 4 /* fragments that one link has with UCX at a time */

struct iccl_peer;

struct iccl_outbound {
    struct iccl_link link;
    struct iccl_peer *peer;
    enum iccl_lane lane;
    uint64_t sent, landed;  /* fragments */
    uint64_t spent, credit; /* what was sent, and what the reader has consumed of it */
    struct iccl_flight {
        struct iccl_wire_header header;
        ucs_status_ptr_t request;
        size_t bytes; /* of the step */
        char *frame;  /* a spare buffer, if they were compressed into one */
    } flights[ICCL_FLIGHTS];
};

struct iccl_arrival;

struct iccl_inbound {
    struct iccl_link link;
    struct iccl_peer *peer;
    enum iccl_lane lane;
    struct iccl_arrival *first, *last; /* by number: UCX does not promise an order */
    uint64_t expected;
    uint64_t consumed, reported;
};

struct iccl_peer {
    struct iccl_network *network;
    struct iccl_peer *next, *next_owed;
    int rank;
    ucp_ep_h endpoint;
    ucs_status_t trouble; /* not UCS_OK once the connection has failed */
    bool heard;           /* a message has come, so the handshake is over */
    bool owed, has_asked; /* it is in network->owed; it waits for an answer */
    uint64_t asked_at, answered_at;
    struct iccl_status_report report;
    struct iccl_outbound out[ICCL_WIRE_LANES];
    struct iccl_inbound in[ICCL_WIRE_LANES];
    char fate[96];
};

struct iccl_network {
    struct iccl_net net;
    struct iccl_net_setup setup;
    struct iccl_ucx_worker ucx;
    struct iccl_blob *addresses;
    size_t address_skip;
    struct iccl_peer **by_rank, *peers;
    struct iccl_peer *owed; /* what came in for these could not be acted on inside UCX's callback */
    void *spare_buffers;    /* of ICCL_WIRE_FRAGMENT_BYTES; each begins with a link to the next */
    struct iccl_helper *helper;
    pthread_mutex_t lock;
};

/* peer.c */
/* Makes the peer if it is new, without connecting. NULL if memory is short. */
struct iccl_peer *iccl_peer_get(struct iccl_network *network, int rank);
/* Starts a send, connecting first if need be. `header` and `body` must outlive the request. */
ucs_status_ptr_t iccl_peer_send(struct iccl_peer *peer, struct iccl_wire_header *header,
                                const void *body, size_t bytes, const ucp_request_param_t *param);
/* Sends a copy of a small message, and does not wait. */
void iccl_peer_tell(struct iccl_peer *peer, struct iccl_wire_header header, const void *body,
                    size_t bytes);
/* Sends the node's alarm, if it has been raised. */
void iccl_peer_alarm(struct iccl_peer *peer);
ucs_status_t iccl_network_receive(void *network, const void *header, size_t header_bytes,
                                  void *body, size_t body_bytes, const ucp_am_recv_param_t *param);
/* Returns whether anything happened. */
bool iccl_network_progress(struct iccl_network *network);

/* stream.c */
void iccl_stream_init(struct iccl_peer *peer, enum iccl_lane lane);
/* Queues a data message. Returns UCS_INPROGRESS if it keeps UCX's `body`. */
ucs_status_t iccl_stream_accept(struct iccl_inbound *in, const struct iccl_wire_header *header,
                                void *body, size_t bytes, uint64_t attributes);
/* Whether UCX still works on a buffer of the lane. */
bool iccl_stream_busy(struct iccl_peer *peer, enum iccl_lane lane);
void iccl_stream_release(struct iccl_peer *peer, enum iccl_lane lane);

#endif
