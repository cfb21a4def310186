/* Private to this folder: the network, a channel, and each rank that a channel talks to. */
#ifndef ICCL_NATIVE_NET_STATE_H
#define ICCL_NATIVE_NET_STATE_H

#include "backends/native/net/net.h"
#include "backends/native/tcp/tcp.h"
#include "backends/native/ucx/ucx.h"

#define ICCL_CHANNEL_BUCKETS 1024 /* keys are random, so their low bits choose one */

/* All is under its lock. */
struct iccl_network {
    struct iccl_resource resource;
    pthread_mutex_t lock;
    struct iccl_spares spares;
    struct iccl_tcp tcp;
    struct iccl_ucx *ucx; /* NULL unless it is to carry data */

    /* What it was made for. */
    char net[ICCL_SETTING_VALUE_MAX];
    int transport;
    bool one_host;

    bool has_chosen; /* whether to use UCX */
    char warning[ICCL_MESSAGE_MAX];
    bool has_warned_of_tcp, has_warned_of_silence;
    bool has_lost_handshake; /* a peer has ended before it answered our first ping through UCX */

    bool tcp_carries_data;
    int tcp_rest;      /* polls until TCP's next turn */
    bool has_failures; /* so it is no use to wait long for the others at the end, */
    int sound_senders; /* unless the data of these channels may still be on its way */
    /* Since the progress thread last looked: somebody has progressed it; something has happened. */
    bool progressed, eventful;
    atomic_bool awaited;
    struct iccl_peer *owed; /* what came in for these could not be acted on inside UCX's callback */
    struct iccl_mailbox *mailboxes;
    struct iccl_channel *channels[ICCL_CHANNEL_BUCKETS];
};

struct iccl_outbound {
    struct iccl_link link;
    struct iccl_peer *peer;
    enum iccl_lane lane;
    struct iccl_transfer *first, *last; /* in flight */
    uint64_t sent, landed;              /* fragments */
    uint64_t refused_from;              /* the first that a peer which has left did not take */
    uint64_t spent, credit;             /* what was sent, and what the reader has consumed of it */
    uint64_t message_start;             /* what was sent before the present message */
    uint64_t unsent_until;      /* where on TCP a large message ends that may not have left; or 0 */
    struct iccl_transfer *held; /* the last, if it is a probe that waits for its turn */
    bool is_cleared;            /* to send that */
};

struct iccl_inbound {
    struct iccl_link link;
    struct iccl_peer *peer;
    enum iccl_lane lane;
    struct iccl_transfer *first, *last; /* by number: UCX does not promise an order */
    uint64_t expected;
    uint64_t consumed, reported;
    uint64_t offered;     /* the number of a probe that waits for us, plus one */
    uint64_t probe_began; /* when we asked for it */
};

struct iccl_peer {
    struct iccl_channel *channel;
    struct iccl_peer *next, *next_owed;
    int rank;
    struct iccl_tcp_endpoint *connection;
    struct iccl_endpoint *carrier; /* of our data for it, from when that first waits to go */
    bool is_ready;                 /* the carrier has ended its handshake */
    bool left;                     /* it has closed its channel, or failed */
    bool is_alarmed;               /* and an alarm has been sent, so that it is not to blame */
    bool owed, has_asked;          /* it is in network->owed; it waits for an answer */
    bool uses_ucx;                 /* for its data to us */
    uint64_t asked_at, answered_at;
    uint64_t ping;           /* the number of a ping through UCX, */
    int answers_before_pong; /* and the answers on TCP while it has not come back */
    struct iccl_status_report report;
    struct iccl_outbound out[ICCL_WIRE_LANES];
    struct iccl_inbound in[ICCL_WIRE_LANES];
};

struct iccl_channel {
    struct iccl_net net;
    struct iccl_channel *next;
    struct iccl_network *network;
    struct iccl_net_setup setup;
    struct iccl_alarm *alarm;
    uint64_t *keys; /* NULL until it has started; it may only take messages in till then */
    uint64_t opened_at;
    bool failed, has_sent;
    bool has_unsent; /* some lane of its collectives may have an `unsent_until` */
    struct iccl_peer **by_rank, *peers;
    char fate[ICCL_MESSAGE_MAX / 2]; /* for iccl_net_gone */
};

static inline struct iccl_channel *iccl_channel_of(struct iccl_net *net)
{
    return (struct iccl_channel *)net;
}

#endif
