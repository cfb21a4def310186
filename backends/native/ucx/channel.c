#include "backends/native/ucx/channel.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "backends/native/ucx/stream.h"

/* For a channel that has been closed. */
struct iccl_late_question {
    struct iccl_late_question *next;
    struct iccl_wire_question question;
};

static struct iccl_channel *channel_of(struct iccl_net *net)
{
    return (struct iccl_channel *)net;
}

/* Makes the peer if it is new, without connecting. NULL if memory is short. */
static struct iccl_peer *get_peer(struct iccl_channel *channel, int rank)
{
    struct iccl_peer *peer = channel->by_rank[rank];
    if (peer || !(peer = calloc(1, sizeof *peer)))
        return peer;
    peer->channel = channel;
    peer->rank = rank;
    iccl_streams_init(peer);
    peer->next = channel->peers;
    return channel->peers = channel->by_rank[rank] = peer;
}

static void owe(struct iccl_peer *peer)
{
    struct iccl_worker *worker = peer->channel->worker;
    if (peer->owed || !peer->channel->keys)
        return;
    peer->owed = true;
    peer->next_owed = worker->owed;
    worker->owed = peer;
}

static ucs_status_t take_in(struct iccl_peer *peer, const struct iccl_wire_header *header,
                            void *body, size_t bytes, uint64_t attributes)
{
    struct iccl_channel *channel = peer->channel;
    /* Our own endpoint is what tells us of the peer's death. */
    if (channel->keys && !iccl_peer_connection(peer)->endpoint)
        owe(peer);
    switch (header->type) {
    case ICCL_WIRE_DATA:
        if (!channel->failed)
            return iccl_stream_accept(&peer->in[header->lane], header, body, bytes, attributes);
        peer->has_asked = true;
        owe(peer);
        return attributes & UCP_AM_RECV_ATTR_FLAG_RNDV ? UCS_ERR_REJECTED : UCS_OK;
    case ICCL_WIRE_CREDIT:
        peer->out[header->lane].credit = iccl_max(peer->out[header->lane].credit, header->number);
        break;
    case ICCL_WIRE_PACE:
        iccl_compression_policy_link_timed(&channel->setup.coder->policy, header->bytes,
                                           header->number);
        break;
    case ICCL_WIRE_ASK:
        peer->has_asked = true;
        owe(peer);
        break;
    case ICCL_WIRE_ANSWER:
        memcpy(&peer->report, body, sizeof peer->report);
        peer->answered_at = iccl_now();
        break;
    case ICCL_WIRE_LEFT:
        peer->left = true;
        peer->out[ICCL_LANE_P2P].refused_from =
            iccl_min(peer->out[ICCL_LANE_P2P].refused_from, header->number);
        owe(peer);
        break;
    default:
        iccl_alarm_raise(channel->alarm, (infinicclResult_t)header->number, body);
    }
    return UCS_OK;
}

static void keep_question(struct iccl_worker *worker, const struct iccl_wire_message *message)
{
    struct iccl_wire_question question;
    struct iccl_late_question *late;
    if (!iccl_wire_read_question(message, &question) ||
        !iccl_connection_find(worker, question.worker) || !(late = malloc(sizeof *late)))
        return;
    *late = (struct iccl_late_question){worker->late_questions, question};
    worker->late_questions = late;
}

ucs_status_t iccl_channels_receive(void *argument, const void *raw, size_t header_bytes, void *body,
                                   size_t body_bytes, const ucp_am_recv_param_t *param)
{
    struct iccl_worker *worker = argument;
    bool remote = param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV;
    const ucs_status_t dropped = remote ? UCS_ERR_REJECTED : UCS_OK;
    struct iccl_wire_message message = {raw, remote ? NULL : body, header_bytes, body_bytes};
    struct iccl_wire_header header;
    if (header_bytes != sizeof header)
        return dropped;
    memcpy(&header.key, raw, sizeof header.key);
    struct iccl_channel *channel = worker->channels[header.key % ICCL_BUCKETS];
    while (channel && channel->net.key != header.key)
        channel = channel->next;
    if (!channel) {
        keep_question(worker, &message);
        return dropped;
    }
    const struct iccl_layout *layout = channel->setup.node->layout;
    if (!iccl_wire_read(&message, channel->net.key, layout->rank, layout->size, &header) ||
        layout->node_of[header.source] == layout->node)
        return dropped;
    struct iccl_peer *peer = get_peer(channel, header.source);
    if (peer)
        return take_in(peer, &header, body, body_bytes, param->recv_attr);
    iccl_alarm_raise(channel->alarm, infinicclSystemError, "out of memory");
    return dropped;
}

/* Sends the node's alarm, if it has been raised. */
static void pass_alarm(const struct iccl_peer *peer)
{
    const struct iccl_alarm *alarm = peer->channel->alarm;
    struct iccl_wire_header header = {.type = ICCL_WIRE_ALARM, .number = alarm->error};
    if (header.number != infinicclSuccess)
        iccl_peer_notify(peer, header, alarm->message, strlen(alarm->message) + 1);
}

static void settle_with(struct iccl_peer *peer)
{
    const struct iccl_node *node = peer->channel->setup.node;
    if (peer->left)
        iccl_streams_refuse(peer);
    if (!iccl_connection_open(iccl_peer_connection(peer)) || !peer->has_asked)
        return;
    struct iccl_status_report here = iccl_rank_status_read(&node->own->status, iccl_now());
    here.lost = iccl_node_first_gone(node);
    peer->has_asked = false;
    /* This rank may be computing, and would not pass it on for a long time. */
    pass_alarm(peer);
    iccl_peer_notify(peer, (struct iccl_wire_header){.type = ICCL_WIRE_ANSWER}, &here, sizeof here);
}

static void settle_debts(struct iccl_worker *worker)
{
    for (struct iccl_peer *peer; (peer = worker->owed); settle_with(peer)) {
        worker->owed = peer->next_owed;
        peer->owed = false;
    }
    for (struct iccl_late_question *late; (late = worker->late_questions); free(late)) {
        worker->late_questions = late->next;
        struct iccl_connection *asker = iccl_connection_find(worker, late->question.worker);
        struct iccl_wire_header left = {late->question.key, (int32_t)late->question.rank,
                                        ICCL_WIRE_LEFT, .number = UINT64_MAX};
        if (asker)
            iccl_connection_notify(asker, left, NULL, 0);
    }
}

bool iccl_channels_progress(struct iccl_worker *worker)
{
    bool happened = iccl_ucx.ucp_worker_progress(worker->ucx.worker);
    settle_debts(worker);
    worker->progressed = true;
    worker->eventful |= happened;
    return happened;
}

bool iccl_channels_linger(struct iccl_worker *worker, uint64_t deadline)
{
    if (!iccl_channels_progress(worker)) {
        pthread_mutex_unlock(&worker->lock);
        iccl_sleep(20 * ICCL_MICROSECOND);
        pthread_mutex_lock(&worker->lock);
    }
    return iccl_now() < deadline;
}

static void net_lock(struct iccl_net *net)
{
    pthread_mutex_lock(&channel_of(net)->worker->lock);
}

static void net_unlock(struct iccl_net *net)
{
    pthread_mutex_unlock(&channel_of(net)->worker->lock);
}

static void net_start(struct iccl_net *net, uint64_t *keys)
{
    struct iccl_channel *channel = channel_of(net);
    net_lock(net);
    channel->keys = keys;
    if (channel->alarm->error != infinicclSuccess)
        iccl_alarm_raise(channel->setup.node->alarm, channel->alarm->error,
                         channel->alarm->message);
    channel->alarm = channel->setup.node->alarm;
    for (struct iccl_peer *peer = channel->peers; peer; peer = peer->next)
        owe(peer);
    settle_debts(channel->worker);
    net_unlock(net);
}

static void net_progress(struct iccl_net *net)
{
    iccl_channels_progress(channel_of(net)->worker);
}

static infinicclResult_t net_connect(struct iccl_net *net, int rank, struct iccl_links *links)
{
    struct iccl_peer *peer = get_peer(channel_of(net), rank);
    if (!peer)
        return iccl_fail_memory();
    for (enum iccl_lane lane = 0; lane < ICCL_WIRE_LANES; lane++) {
        links->out[lane] = &peer->out[lane].link;
        links->in[lane] = &peer->in[lane].link;
    }
    return infinicclSuccess;
}

static void net_ask(struct iccl_net *net, int rank, uint64_t not_since)
{
    struct iccl_peer *peer = get_peer(channel_of(net), rank);
    /* One question at a time, so that they do not pile up for a rank that is stopped. */
    if (!peer || peer->asked_at > not_since || peer->asked_at > peer->answered_at)
        return;
    peer->asked_at = iccl_now();
    struct iccl_wire_question question = {peer->channel->worker->id, net->key, rank};
    iccl_peer_notify(peer, (struct iccl_wire_header){.type = ICCL_WIRE_ASK}, &question,
                     sizeof question);
}

static const struct iccl_status_report *net_answer(struct iccl_net *net, int rank, uint64_t since)
{
    const struct iccl_peer *peer = channel_of(net)->by_rank[rank];
    return peer && peer->answered_at > since ? &peer->report : NULL;
}

static const char *net_gone(struct iccl_net *net, int rank)
{
    struct iccl_peer *peer = channel_of(net)->by_rank[rank];
    if (!peer)
        return NULL;
    if (peer->left || peer->trouble == UCS_ERR_REJECTED)
        return ICCL_HAS_DESTROYED;
    ucs_status_t trouble = peer->trouble ? peer->trouble : iccl_peer_connection(peer)->trouble;
    if (trouble == UCS_OK)
        return NULL;
    snprintf(peer->fate, sizeof peer->fate, "has left, died or cannot be reached (%s)",
             iccl_ucx.ucs_status_string(trouble));
    return peer->fate;
}

/* It comes before the refusals, which UCX reports to the sender as if they were receipts. */
static void take_leave(struct iccl_peer *peer)
{
    struct iccl_wire_header header = {.type = ICCL_WIRE_LEFT,
                                      .number = peer->in[ICCL_LANE_P2P].expected};
    iccl_peer_notify(peer, header, NULL, 0);
    iccl_streams_refuse(peer);
}

static bool await_transfers(struct iccl_channel *channel, uint64_t time)
{
    uint64_t deadline = iccl_now() + time;
    for (struct iccl_peer *peer = channel->peers; peer; peer = peer->next)
        while (iccl_streams_busy(peer))
            if (!iccl_channels_linger(channel->worker, deadline))
                return false;
    return true;
}

/*
 * UCX cannot take back a transfer. A peer that hears of the failure turns ours down, whatever its
 * program does. Only one that is stopped or cut off costs the connection, and so the other
 * communicators that use it.
 */
static void net_fail(struct iccl_net *net)
{
    struct iccl_channel *channel = channel_of(net);
    struct iccl_worker *worker = channel->worker;
    net_lock(net);
    channel->failed = worker->has_failures = true;
    for (struct iccl_peer *peer = channel->peers; peer; peer = peer->next) {
        pass_alarm(peer);
        take_leave(peer);
    }
    for (uint64_t deadline = iccl_now() + ICCL_ALARM_TIME;
         worker->notices && iccl_channels_linger(worker, deadline);)
        continue;
    if (!await_transfers(channel, ICCL_RELEASE_TIME)) {
        for (struct iccl_peer *peer = channel->peers; peer; peer = peer->next)
            if (iccl_streams_busy(peer))
                iccl_connection_hang_up(iccl_peer_connection(peer));
        await_transfers(channel, ICCL_RELEASE_TIME);
    }
    net_unlock(net);
}

static void net_close(struct iccl_net *net)
{
    struct iccl_channel *channel = channel_of(net);
    struct iccl_worker *worker = channel->worker;
    net_lock(net);
    struct iccl_channel **link = &worker->channels[net->key % ICCL_BUCKETS];
    while (*link != channel)
        link = &(*link)->next;
    *link = channel->next;
    worker->owes_small_sends |= channel->has_small_sends && !channel->failed;
    settle_debts(worker);
    for (struct iccl_peer *peer; (peer = channel->peers);) {
        channel->peers = peer->next;
        if (channel->keys && !channel->failed && peer->in[ICCL_LANE_P2P].first)
            take_leave(peer);
        /* UCX may still read the header of a transfer that would not end. */
        if (iccl_streams_busy(peer))
            continue;
        iccl_streams_release(peer);
        free(peer);
    }
    net_unlock(net);
    free(channel->keys);
    free(channel->by_rank);
    free(channel);
}

infinicclResult_t iccl_channel_open(struct iccl_network *network,
                                    const struct iccl_net_setup *setup, struct iccl_net **net)
{
    static const struct iccl_net_ops ops = {net_start,   net_lock, net_unlock, net_progress,
                                            net_connect, net_ask,  net_answer, net_gone,
                                            net_fail,    net_close};
    struct iccl_worker *worker = (struct iccl_worker *)network;
    uint64_t key;
    if (getrandom(&key, sizeof key, 0) < 0)
        return iccl_fail(infinicclSystemError, "cannot get random bytes: %m");
    struct iccl_channel *channel = malloc(sizeof *channel);
    struct iccl_peer **by_rank = calloc(setup->team->size, sizeof *by_rank);
    if (!channel || !by_rank) {
        free(channel);
        free(by_rank);
        return iccl_fail_memory();
    }
    pthread_mutex_lock(&worker->lock);
    struct iccl_channel **bucket = &worker->channels[key % ICCL_BUCKETS];
    *channel = (struct iccl_channel){{&ops, key, &worker->awaited, worker->ucx.only_tcp},
                                     *bucket,
                                     worker,
                                     *setup,
                                     setup->node->alarm,
                                     .by_rank = by_rank};
    *bucket = channel;
    pthread_mutex_unlock(&worker->lock);
    *net = &channel->net;
    return infinicclSuccess;
}
