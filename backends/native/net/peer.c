#include "backends/native/net/peer.h"

#include <string.h>

#include "common/util/log.h"

/* An endpoint that failed before the channel existed is not the channel's failure. */
static struct iccl_endpoint *choose_carrier(struct iccl_peer *peer)
{
    struct iccl_network *network = peer->channel->network;
    const struct iccl_team *team = peer->channel->setup.team;
    struct iccl_ucx_endpoint *ucx = peer->connection->ucx;
    if (ucx && !ucx->is_open)
        network->ucx->ops->ping(ucx);
    if (ucx && (!ucx->error || (!ucx->is_unreachable && ucx->failed_at > peer->channel->opened_at)))
        return &ucx->endpoint;
    if (ucx && !network->has_warned_of_tcp)
        iccl_log(ICCL_LOG_WARN, "UCX on %s does not lead from %s to %s (%s), so TCP is used",
                 network->ucx->resources, team->members[team->rank]->node,
                 team->members[peer->rank]->node, ucx->error);
    network->has_warned_of_tcp |= ucx != NULL;
    network->tcp_carries_data = true;
    return &peer->connection->endpoint;
}

/* TCP comes first in any case, so that a failure can always be told and seen. */
bool iccl_peer_prepare(struct iccl_peer *peer)
{
    struct iccl_channel *channel = peer->channel;
    if (!iccl_tcp_connect(peer->connection))
        return false;
    if (!peer->carrier)
        peer->carrier = choose_carrier(peer);
    channel->network->sound_senders += !channel->has_sent;
    channel->has_sent = true;
    return peer->is_ready = peer->carrier == &peer->connection->endpoint ||
                            peer->connection->ucx->is_established;
}

void iccl_peer_send(struct iccl_peer *peer, struct iccl_endpoint *endpoint,
                    struct iccl_transfer *transfer)
{
    struct iccl_inbound *in = &peer->in[transfer->header.lane];
    transfer->header.key = peer->channel->keys[peer->rank];
    transfer->header.source = peer->channel->setup.team->rank;
    transfer->header.credit = in->reported = in->consumed;
    endpoint->transport->ops->send(endpoint, transfer);
}

static void send_copy(struct iccl_peer *peer, struct iccl_endpoint *endpoint,
                      const struct iccl_wire_header *header, const void *body)
{
    struct iccl_transfer *transfer = iccl_transfer_make_orphan(endpoint, header);
    if (!transfer) {
        iccl_alarm_raise(peer->channel->alarm, infinicclSystemError, "out of memory");
        return;
    }
    if (body)
        memcpy(transfer->body, body, header->length);
    iccl_peer_send(peer, endpoint, transfer);
}

void iccl_peer_notify(struct iccl_peer *peer, struct iccl_wire_header header, const void *body)
{
    iccl_tcp_connect(peer->connection);
    send_copy(peer, &peer->connection->endpoint, &header, body);
}

void iccl_peer_reply(struct iccl_peer *peer, struct iccl_wire_header header)
{
    struct iccl_ucx_endpoint *ucx = peer->connection->ucx;
    if (peer->uses_ucx && ucx && ucx->is_open && !ucx->error)
        send_copy(peer, &ucx->endpoint, &header, NULL);
    else
        iccl_peer_notify(peer, header, NULL);
}
