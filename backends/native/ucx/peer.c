/* Contact with one rank: connecting, and the messages that are not data. */
#include "backends/native/ucx/peer.h"

#include <stdlib.h>
#include <string.h>

#include "backends/native/shm/node.h"
#include "common/util/clock.h"

struct iccl_peer *iccl_peer_get(struct iccl_network *network, int rank)
{
    struct iccl_peer *peer = network->by_rank[rank];
    if (peer || !(peer = calloc(1, sizeof *peer)))
        return peer;
    peer->network = network;
    peer->rank = rank;
    for (enum iccl_lane lane = 0; lane < ICCL_WIRE_LANES; lane++)
        iccl_stream_init(peer, lane);
    peer->next = network->peers;
    network->peers = network->by_rank[rank] = peer;
    return peer;
}

static void note_trouble(void *peer, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)endpoint;
    ((struct iccl_peer *)peer)->trouble = status;
}

static bool connect_peer(struct iccl_peer *peer)
{
    if (peer->endpoint || peer->trouble != UCS_OK)
        return peer->trouble == UCS_OK;
    const struct iccl_network *network = peer->network;
    ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .address = (const ucp_address_t *)((const char *)network->addresses[peer->rank].data +
                                           network->address_skip),
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler = {note_trouble, peer}};
    ucs_status_t status = iccl_ucx.ucp_ep_create(network->ucx.worker, &params, &peer->endpoint);
    if (status != UCS_OK) {
        peer->endpoint = NULL;
        peer->trouble = status;
    }
    return peer->trouble == UCS_OK;
}

ucs_status_ptr_t iccl_peer_send(struct iccl_peer *peer, struct iccl_wire_header *header,
                                const void *body, size_t bytes, const ucp_request_param_t *param)
{
    if (!connect_peer(peer))
        return UCS_STATUS_PTR(peer->trouble);
    header->key = peer->network->setup.key;
    header->source = peer->network->setup.team->rank;
    return iccl_ucx.ucp_am_send_nbx(peer->endpoint, 0, header, sizeof *header, body, bytes, param);
}

static void free_copy(void *request, ucs_status_t status, void *copy)
{
    (void)status;
    free(copy);
    iccl_ucx.ucp_request_free(request);
}

void iccl_peer_tell(struct iccl_peer *peer, struct iccl_wire_header header, const void *body,
                    size_t bytes)
{
    struct iccl_wire_header *copy = malloc(sizeof header + bytes);
    if (!copy) {
        peer->trouble = UCS_ERR_NO_MEMORY;
        return;
    }
    *copy = header;
    if (bytes)
        memcpy(copy + 1, body, bytes);
    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK |
                                                 UCP_OP_ATTR_FIELD_USER_DATA |
                                                 UCP_OP_ATTR_FIELD_FLAGS,
                                 .flags = UCP_AM_SEND_FLAG_EAGER,
                                 .cb.send = free_copy,
                                 .user_data = copy};
    ucs_status_ptr_t request = iccl_peer_send(peer, copy, copy + 1, bytes, &param);
    if (!UCS_PTR_IS_PTR(request))
        free(copy);
} /* NOLINT(*Malloc): otherwise free_copy does */

ucs_status_t iccl_network_receive(void *argument, const void *raw, size_t header_bytes, void *body,
                                  size_t body_bytes, const ucp_am_recv_param_t *param)
{
    struct iccl_network *network = argument;
    const struct iccl_team *team = network->setup.team;
    bool remote = param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV;
    struct iccl_wire_message message = {raw, remote ? NULL : body, header_bytes, body_bytes};
    struct iccl_wire_header header;
    if (!iccl_wire_read(&message, network->setup.key, team->rank, team->size, &header))
        return UCS_OK;
    struct iccl_peer *peer = iccl_peer_get(network, header.source);
    if (!peer) {
        iccl_alarm_raise(network->setup.alarm, infinicclSystemError, "out of memory");
        return UCS_OK;
    }
    peer->heard = true;
    /* Our own endpoint is what tells us of the peer's death. */
    if (!peer->owed && (!peer->endpoint || header.type == ICCL_WIRE_ASK)) {
        peer->owed = true;
        peer->next_owed = network->owed;
        network->owed = peer;
    }
    switch (header.type) {
    case ICCL_WIRE_DATA:
        return iccl_stream_accept(&peer->in[header.lane], &header, body, body_bytes,
                                  param->recv_attr);
    case ICCL_WIRE_CREDIT:
        peer->out[header.lane].credit = iccl_max(peer->out[header.lane].credit, header.number);
        break;
    case ICCL_WIRE_PACE:
        iccl_compression_policy_link_timed(&network->setup.coder->policy, header.bytes,
                                           header.number);
        break;
    case ICCL_WIRE_ASK:
        peer->has_asked = true;
        break;
    case ICCL_WIRE_ANSWER:
        memcpy(&peer->report, body, sizeof peer->report);
        peer->answered_at = iccl_now();
        break;
    default:
        iccl_alarm_raise(network->setup.alarm, (infinicclResult_t)header.number, body);
    }
    return UCS_OK;
}

void iccl_peer_alarm(struct iccl_peer *peer)
{
    const struct iccl_alarm *alarm = peer->network->setup.alarm;
    struct iccl_wire_header header = {.type = ICCL_WIRE_ALARM, .number = alarm->error};
    if (header.number != infinicclSuccess)
        iccl_peer_tell(peer, header, alarm->message, strlen(alarm->message) + 1);
}

bool iccl_network_progress(struct iccl_network *network)
{
    bool happened = iccl_ucx.ucp_worker_progress(network->ucx.worker);
    while (network->owed) {
        struct iccl_peer *peer = network->owed;
        network->owed = peer->next_owed;
        peer->owed = false;
        if (connect_peer(peer) && peer->has_asked) {
            struct iccl_status_report here =
                iccl_rank_status_read(network->setup.rank_status, iccl_now());
            here.lost = iccl_node_first_gone(network->setup.node);
            peer->has_asked = false;
            /* This rank may be computing, and would not pass it on for a long time. */
            iccl_peer_alarm(peer);
            iccl_peer_tell(peer, (struct iccl_wire_header){.type = ICCL_WIRE_ANSWER}, &here,
                           sizeof here);
        }
    }
    return happened;
}
