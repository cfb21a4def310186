#include "backends/native/net/channel.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "backends/native/net/mailbox.h"
#include "backends/native/net/stream.h"

/* While only UCX carries data, TCP's system call is made in one of so many polls. */
#define TCP_REST 64

struct iccl_peer *iccl_channel_peer(struct iccl_channel *channel, int rank)
{
    struct iccl_peer *peer = channel->by_rank[rank];
    if (peer || !(peer = calloc(1, sizeof *peer)))
        return peer;
    peer->channel = channel;
    peer->rank = rank;
    peer->connection = channel->setup.connections[channel->setup.team->members[rank]->world_rank];
    for (enum iccl_lane lane = 0; lane < ICCL_WIRE_LANES; lane++) {
        iccl_outbound_init(peer, lane);
        iccl_inbound_init(peer, lane);
    }
    peer->next = channel->peers;
    return channel->peers = channel->by_rank[rank] = peer;
}

static void owe(struct iccl_peer *peer)
{
    struct iccl_network *network = peer->channel->network;
    if (peer->owed || !peer->channel->keys)
        return;
    peer->owed = true;
    peer->next_owed = network->owed;
    network->owed = peer;
}

static struct iccl_transfer *take_data(struct iccl_peer *peer, struct iccl_transport *transport,
                                       const struct iccl_wire_header *header, const void *body)
{
    if (transport->pushes) {
        peer->channel->network->tcp_carries_data = true;
    } else if (!peer->uses_ucx) {
        peer->uses_ucx = true;
        owe(peer);
    }
    if (peer->channel->failed) {
        peer->has_asked = true;
        owe(peer);
    }
    if (peer->channel->failed || (peer->left && !body && !transport->pushes))
        return NULL;
    return iccl_inbound_accept(&peer->in[header->lane], transport, header, body);
}

static void take_notice(struct iccl_peer *peer, const struct iccl_wire_header *header,
                        const void *body)
{
    struct iccl_channel *channel = peer->channel;
    const struct iccl_ucx_endpoint *ucx = peer->connection->ucx;
    switch (header->type) {
    case ICCL_WIRE_READY_TO_SEND:
        peer->in[header->lane].offered = header->number + 1;
        break;
    case ICCL_WIRE_CLEAR_TO_SEND:
        peer->out[header->lane].is_cleared = true;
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
        if (ucx && ucx->is_pinging) {
            peer->answers_before_pong =
                peer->ping == ucx->pings ? peer->answers_before_pong + 1 : 1;
            peer->ping = ucx->pings;
        }
        break;
    case ICCL_WIRE_LEFT:
        peer->left = true;
        peer->is_alarmed |= header->flags & ICCL_WIRE_ALARMED;
        peer->out[ICCL_LANE_P2P].refused_from =
            iccl_min(peer->out[ICCL_LANE_P2P].refused_from, header->number);
        owe(peer);
        break;
    case ICCL_WIRE_ALARM:
        iccl_alarm_raise(channel->alarm, (infinicclResult_t)header->number, body);
        break;
    }
}

/* For a channel that has been closed. */
static void answer_late(struct iccl_endpoint *asker, const void *body)
{
    struct iccl_wire_question question;
    memcpy(&question, body, sizeof question);
    const struct iccl_wire_header left = {question.key, (int32_t)question.rank, ICCL_WIRE_LEFT,
                                          .number = UINT64_MAX};
    struct iccl_transfer *transfer = iccl_transfer_make_orphan(asker, &left);
    if (transfer)
        asker->transport->ops->send(asker, transfer);
}

struct iccl_transfer *iccl_channels_receive(struct iccl_transport *transport,
                                            struct iccl_endpoint *from,
                                            const struct iccl_wire_header *header, const void *body)
{
    struct iccl_network *network = transport->owner;
    struct iccl_channel *channel = network->channels[header->key % ICCL_CHANNEL_BUCKETS];
    while (channel && channel->net.key != header->key)
        channel = channel->next;
    if (!channel) {
        if (from && iccl_wire_is_question(header, body))
            answer_late(from, body);
        else if (from && body && header->type == ICCL_WIRE_MAILBOX)
            iccl_mailboxes_receive(network, from, header, body);
        return NULL;
    }
    const struct iccl_layout *layout = channel->setup.node->layout;
    if (!iccl_wire_is_sound(header, body, layout->rank, layout->size) ||
        layout->node_of[header->source] == layout->node)
        return NULL;
    struct iccl_peer *peer = iccl_channel_peer(channel, header->source);
    if (!peer) {
        iccl_alarm_raise(channel->alarm, infinicclSystemError, "out of memory");
        return NULL;
    }
    network->eventful = true;
    peer->out[header->lane].credit = iccl_max(peer->out[header->lane].credit, header->credit);
    if (header->type == ICCL_WIRE_DATA)
        return take_data(peer, transport, header, body);
    take_notice(peer, header, body);
    return NULL;
}

/* Sends the node's alarm, if it has been raised. */
static void pass_alarm(struct iccl_peer *peer)
{
    const struct iccl_alarm *alarm = peer->channel->alarm;
    struct iccl_wire_header header = {.type = ICCL_WIRE_ALARM, .number = alarm->error};
    if (header.number == infinicclSuccess)
        return;
    header.length = strlen(alarm->message) + 1;
    iccl_peer_notify(peer, header, alarm->message);
}

static void refuse_all(struct iccl_peer *peer, bool even_pushed)
{
    for (enum iccl_lane lane = 0; lane < ICCL_WIRE_LANES; lane++)
        iccl_inbound_refuse(&peer->in[lane], even_pushed);
}

static void settle_with(struct iccl_peer *peer)
{
    const struct iccl_node *node = peer->channel->setup.node;
    /* Only through an endpoint of our own can we hang up on a read. */
    struct iccl_ucx_endpoint *ucx = peer->connection->ucx;
    if (peer->uses_ucx && ucx && !ucx->is_open)
        peer->channel->network->ucx->ops->ping(ucx);
    if (peer->left)
        refuse_all(peer, false);
    if (!peer->has_asked)
        return;
    struct iccl_status_report here = iccl_rank_status_read(&node->own->status, iccl_now());
    here.lost = iccl_node_first_gone(node);
    peer->has_asked = false;
    /* This rank may be computing, and would not pass it on for a long time. */
    pass_alarm(peer);
    iccl_peer_notify(
        peer, (struct iccl_wire_header){.type = ICCL_WIRE_ANSWER, .length = sizeof here}, &here);
}

static void settle_debts(struct iccl_network *network)
{
    for (struct iccl_peer *peer; (peer = network->owed); settle_with(peer)) {
        network->owed = peer->next_owed;
        peer->owed = false;
    }
}

bool iccl_channels_progress(struct iccl_network *network, bool thorough)
{
    struct iccl_ucx *ucx = network->ucx;
    bool happened = false;
    if (!ucx || thorough || --network->tcp_rest < 0) {
        happened =
            iccl_tcp_progress(&network->tcp, thorough || (ucx && !network->tcp_carries_data));
        network->tcp_rest =
            happened || network->tcp_carries_data || iccl_tcp_is_connecting(&network->tcp)
                ? 0
                : TCP_REST;
    }
    if (ucx)
        happened |= ucx->ops->progress(ucx);
    settle_debts(network);
    network->progressed = true;
    network->eventful |= happened;
    return happened;
}

bool iccl_channels_linger(struct iccl_network *network, uint64_t deadline)
{
    if (!iccl_channels_progress(network, true)) {
        pthread_mutex_unlock(&network->lock);
        iccl_sleep(20 * ICCL_MICROSECOND);
        pthread_mutex_lock(&network->lock);
    }
    return iccl_now() < deadline;
}

void iccl_net_start(struct iccl_net *net, uint64_t *keys)
{
    struct iccl_channel *channel = iccl_channel_of(net);
    pthread_mutex_lock(net->lock);
    channel->keys = keys;
    if (channel->alarm->error != infinicclSuccess)
        iccl_alarm_raise(channel->setup.node->alarm, channel->alarm->error,
                         channel->alarm->message);
    channel->alarm = channel->setup.node->alarm;
    for (struct iccl_peer *peer = channel->peers; peer; peer = peer->next)
        owe(peer);
    settle_debts(channel->network);
    pthread_mutex_unlock(net->lock);
}

void iccl_net_progress(struct iccl_net *net)
{
    iccl_channels_progress(iccl_channel_of(net)->network, false);
}

void iccl_network_progress(struct iccl_network *network)
{
    iccl_channels_progress(network, true);
}

infinicclResult_t iccl_net_connect(struct iccl_net *net, int rank, struct iccl_links *links)
{
    struct iccl_peer *peer = iccl_channel_peer(iccl_channel_of(net), rank);
    if (!peer)
        return iccl_fail_memory();
    for (enum iccl_lane lane = 0; lane < ICCL_WIRE_LANES; lane++) {
        links->out[lane] = &peer->out[lane].link;
        links->in[lane] = &peer->in[lane].link;
    }
    return infinicclSuccess;
}

/* It comes before the refusals, which UCX reports to the sender as if they were receipts. */
static void take_leave(struct iccl_peer *peer)
{
    const bool is_alarmed = peer->channel->failed && peer->channel->alarm->error;
    iccl_peer_reply(peer, (struct iccl_wire_header){.type = ICCL_WIRE_LEFT,
                                                    .flags = is_alarmed ? ICCL_WIRE_ALARMED : 0,
                                                    .number = peer->in[ICCL_LANE_P2P].expected});
    refuse_all(peer, true);
}

static bool holds_buffer(const struct iccl_transfer *list)
{
    while (list && (list->state != ICCL_TRANSFER_MOVING || list->transport->pushes))
        list = list->next;
    return list;
}

/* Whether UCX still works on one of the user's buffers. */
static bool is_busy(const struct iccl_peer *peer)
{
    bool busy = false;
    for (enum iccl_lane lane = 0; lane < ICCL_WIRE_LANES; lane++)
        busy |= holds_buffer(peer->in[lane].first) || holds_buffer(peer->out[lane].first);
    return busy;
}

/*
 * A peer that hears of the failure turns our transfers down, whatever its program does. Only one
 * that is stopped or cut off costs the UCX endpoint, and so the other communicators that use it.
 */
static void await_transfers(struct iccl_channel *channel)
{
    struct iccl_network *network = channel->network;
    const uint64_t patience = iccl_now() + ICCL_RELEASE_TIME;
    for (bool busy = true; busy && iccl_channels_linger(network, patience + ICCL_RELEASE_TIME);) {
        busy = false;
        for (struct iccl_peer *peer = channel->peers; peer; peer = peer->next) {
            if (!is_busy(peer))
                continue;
            busy = true;
            if (peer->connection->ucx &&
                (peer->connection->state == ICCL_TCP_CLOSED || iccl_now() >= patience))
                network->ucx->ops->hang_up(peer->connection->ucx);
        }
    }
}

void iccl_net_fail(struct iccl_net *net)
{
    struct iccl_channel *channel = iccl_channel_of(net);
    struct iccl_network *network = channel->network;
    pthread_mutex_lock(net->lock);
    network->sound_senders -= channel->has_sent && !channel->failed;
    channel->failed = network->has_failures = true;
    for (struct iccl_peer *peer = channel->peers; peer; peer = peer->next) {
        for (enum iccl_lane lane = 0; lane < ICCL_WIRE_LANES; lane++)
            iccl_outbound_withdraw(&peer->out[lane]);
        pass_alarm(peer);
        take_leave(peer);
    }
    const uint64_t deadline = iccl_now() + ICCL_ALARM_TIME;
    for (struct iccl_peer *peer = channel->peers; peer; peer = peer->next)
        while (peer->connection->first && iccl_channels_linger(network, deadline))
            continue;
    await_transfers(channel);
    pthread_mutex_unlock(net->lock);
}

static void release_all(struct iccl_transfer *list)
{
    for (struct iccl_transfer *next; list; list = next) {
        next = list->next;
        iccl_transfer_release(list);
    }
}

void iccl_net_close(struct iccl_net *net)
{
    struct iccl_channel *channel = iccl_channel_of(net);
    struct iccl_network *network = channel->network;
    pthread_mutex_lock(&network->lock);
    struct iccl_channel **link = &network->channels[net->key % ICCL_CHANNEL_BUCKETS];
    while (*link != channel)
        link = &(*link)->next;
    *link = channel->next;
    settle_debts(network);
    for (struct iccl_peer *peer; (peer = channel->peers); free(peer)) {
        channel->peers = peer->next;
        if (channel->keys && !channel->failed && peer->in[ICCL_LANE_P2P].first)
            take_leave(peer);
        refuse_all(peer, true);
        for (enum iccl_lane lane = 0; lane < ICCL_WIRE_LANES; lane++) {
            iccl_outbound_withdraw(&peer->out[lane]);
            release_all(peer->out[lane].first);
            release_all(peer->in[lane].first);
        }
    }
    pthread_mutex_unlock(&network->lock);
    free(channel->keys);
    free(channel->by_rank);
    free(channel);
}

infinicclResult_t iccl_net_open(struct iccl_network *network, const struct iccl_net_setup *setup,
                                struct iccl_net **net)
{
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
    pthread_mutex_lock(&network->lock);
    struct iccl_channel **bucket = &network->channels[key % ICCL_CHANNEL_BUCKETS];
    *channel = (struct iccl_channel){{&network->lock, key, &network->awaited, !network->ucx},
                                     *bucket,
                                     network,
                                     *setup,
                                     setup->node->alarm,
                                     .opened_at = iccl_now(),
                                     .by_rank = by_rank};
    *bucket = channel;
    pthread_mutex_unlock(&network->lock);
    *net = &channel->net;
    return infinicclSuccess;
}
