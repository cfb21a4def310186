/* Private to this folder: a channel, and each rank that it is in contact with. */
#ifndef ICCL_NATIVE_PEER_H
#define ICCL_NATIVE_PEER_H

#include "backends/native/ucx/worker.h"

#define ICCL_FLIGHTS 4 /* fragments that one link has with UCX at a time */

struct iccl_outbound {
    struct iccl_link link;
    struct iccl_peer *peer;
    enum iccl_lane lane;
    uint64_t sent, landed;  /* fragments */
    uint64_t refused_from;  /* the first that a peer which has left did not take */
    uint64_t spent, credit; /* what was sent, and what the reader has consumed of it */
    struct iccl_flight {
        struct iccl_wire_header header;
        ucs_status_ptr_t request;
        size_t bytes; /* of the step */
        char *frame;  /* a spare buffer, if they were compressed into one */
    } flights[ICCL_FLIGHTS];
};

struct iccl_inbound {
    struct iccl_link link;
    struct iccl_peer *peer;
    enum iccl_lane lane;
    struct iccl_arrival *first, *last; /* by number: UCX does not promise an order */
    uint64_t expected;
    uint64_t consumed, reported;
};

struct iccl_peer {
    struct iccl_channel *channel;
    struct iccl_peer *next, *next_owed;
    int rank;
    ucs_status_t trouble; /* not UCS_OK once a transfer has failed */
    bool left;            /* it has closed its channel, or failed */
    bool owed, has_asked; /* it is in worker->owed; it waits for an answer */
    uint64_t asked_at, answered_at;
    struct iccl_status_report report;
    struct iccl_outbound out[ICCL_WIRE_LANES];
    struct iccl_inbound in[ICCL_WIRE_LANES];
    char fate[96];
};

struct iccl_channel {
    struct iccl_net net;
    struct iccl_channel *next;
    struct iccl_worker *worker;
    struct iccl_net_setup setup;
    struct iccl_alarm *alarm;
    uint64_t *keys; /* NULL until it has started; it may only take messages in till then */
    bool failed, has_small_sends;
    struct iccl_peer **by_rank, *peers;
};

static inline struct iccl_connection *iccl_peer_connection(const struct iccl_peer *peer)
{
    const struct iccl_net_setup *setup = &peer->channel->setup;
    return setup->connections[setup->team->members[peer->rank]->world_rank];
}

static inline void iccl_peer_address(const struct iccl_peer *peer, struct iccl_wire_header *header)
{
    header->key = peer->channel->keys[peer->rank];
    header->source = peer->channel->setup.team->rank;
}

static inline void iccl_peer_notify(const struct iccl_peer *peer, struct iccl_wire_header header,
                                    const void *body, size_t bytes)
{
    iccl_peer_address(peer, &header);
    iccl_connection_notify(iccl_peer_connection(peer), header, body, bytes);
}

#endif
