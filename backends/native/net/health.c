/* Asking a rank where it is, and telling a rank that has gone from a path that has failed. */
#include "backends/native/net/channel.h"
#include "backends/native/net/peer.h"
#include "common/util/log.h"

/*
 * A ping through UCX counts as lost when the peer has answered so many questions on TCP meanwhile,
 * at two a second; or at the time-out, a few. Time alone would also pass while the peer is stopped.
 */
#define ANSWERS_UNTIL_LOST 30
#define ANSWERS_AT_LAST 3
#define WARNING_SILENCE (10 * ICCL_SECOND)

#define PATH_FORMAT "the network path from %s to %s is down or drops packets (%s)"

static const char *node_of(const struct iccl_peer *peer, int rank)
{
    return peer->channel->setup.team->members[rank]->node;
}

static const char *own_node(const struct iccl_peer *peer)
{
    return node_of(peer, peer->channel->setup.team->rank);
}

/* The time-out may be half an hour away. */
static void warn_of_silence(const struct iccl_peer *peer)
{
    struct iccl_network *network = peer->channel->network;
    char path[ICCL_MESSAGE_MAX];
    if (network->has_warned_of_silence ||
        !iccl_tcp_find_path_fault(peer->connection, WARNING_SILENCE, path))
        return;
    network->has_warned_of_silence = true;
    iccl_log(ICCL_LOG_WARN, PATH_FORMAT "; waiting for it until --iccl-timeout", own_node(peer),
             node_of(peer, peer->rank), path);
}

void iccl_net_ask(struct iccl_net *net, int rank, uint64_t not_since)
{
    struct iccl_peer *peer = iccl_channel_peer(iccl_channel_of(net), rank);
    if (!peer || peer->asked_at > not_since)
        return;
    struct iccl_tcp_endpoint *connection = peer->connection;
    const bool is_unanswered = peer->asked_at > peer->answered_at;
    peer->asked_at = iccl_now();
    /* Questions must not pile up, but only one that is on its way shows whether the path works. */
    if (is_unanswered && (connection->state != ICCL_TCP_OPEN || !iccl_tcp_is_flushed(connection))) {
        if (connection->state == ICCL_TCP_OPEN)
            warn_of_silence(peer);
        return;
    }
    const struct iccl_wire_question question = {net->key, rank};
    iccl_peer_notify(peer,
                     (struct iccl_wire_header){.type = ICCL_WIRE_ASK, .length = sizeof question},
                     &question);
    if (connection->ucx && connection->state == ICCL_TCP_OPEN)
        peer->channel->network->ucx->ops->ping(connection->ucx);
}

const struct iccl_status_report *iccl_net_answer(struct iccl_net *net, int rank, uint64_t since)
{
    const struct iccl_peer *peer = iccl_channel_of(net)->by_rank[rank];
    return peer && peer->answered_at > since ? &peer->report : NULL;
}

const char *iccl_net_gone(struct iccl_net *net, int rank)
{
    struct iccl_channel *channel = iccl_channel_of(net);
    const struct iccl_peer *peer = channel->by_rank[rank];
    if (!peer)
        return NULL;
    if (peer->left && !peer->is_alarmed)
        return ICCL_HAS_DESTROYED;
    const struct iccl_tcp_endpoint *connection = peer->connection;
    if (connection->state != ICCL_TCP_CLOSED || connection->culprit != ICCL_CULPRIT_PEER)
        return NULL;
    if (!connection->reason)
        return "has left or died";
    snprintf(channel->fate, sizeof channel->fate,
             "has left or died, unless a firewall rejects the connection (%s)", connection->reason);
    return channel->fate;
}

static infinicclResult_t fail_limit(const struct iccl_peer *peer, const char *limit,
                                    const char *cause)
{
    const struct iccl_team *team = peer->channel->setup.team;
    return iccl_fail(infinicclSystemError,
                     ICCL_RANK_FORMAT " has run into a limit of its own on the way to %s (%s); see "
                                      "`%s` in the job, and raise it",
                     ICCL_RANK(team, team->rank), node_of(peer, peer->rank), cause, limit);
}

/* What UCX reports of a peer that has died, or has hung up in failing, is no fault of the port. */
static const char *find_ucx_fault(const struct iccl_peer *peer, bool at_last)
{
    const struct iccl_ucx_endpoint *ucx = peer->connection->ucx;
    if (!ucx || peer->left || peer->connection->state != ICCL_TCP_OPEN ||
        peer->carrier == &peer->connection->endpoint)
        return NULL;
    if (ucx->error)
        return (peer->carrier || peer->uses_ucx) && peer->answered_at > peer->asked_at &&
                       peer->asked_at > ucx->failed_at
                   ? ucx->error
                   : NULL;
    return ucx->is_pinging && peer->ping == ucx->pings &&
                   peer->answers_before_pong >= (at_last ? ANSWERS_AT_LAST : ANSWERS_UNTIL_LOST)
               ? "no answer"
               : NULL;
}

infinicclResult_t iccl_net_check_path(struct iccl_net *net, int rank, bool at_last)
{
    const struct iccl_peer *peer = iccl_channel_of(net)->by_rank[rank];
    if (!peer)
        return infinicclSuccess;
    struct iccl_tcp_endpoint *connection = peer->connection;
    const struct iccl_ucx *ucx = peer->channel->network->ucx;
    if (connection->ucx && ucx->low_limit)
        return fail_limit(peer, ucx->low_limit, ucx->resources);
    /* A dial that failed long ago says nothing of the path now. */
    if (connection->state == ICCL_TCP_CLOSED)
        iccl_tcp_connect(connection);
    if (connection->state == ICCL_TCP_CLOSED && connection->culprit == ICCL_CULPRIT_BUFFER)
        return iccl_fail(infinicclInvalidArgument,
                         "a buffer for %s is not in this process's memory, or is shorter than its "
                         "count; check the calls' pointers and counts",
                         node_of(peer, rank));
    if (connection->state == ICCL_TCP_CLOSED && connection->culprit == ICCL_CULPRIT_SELF)
        return fail_limit(peer, "ulimit -n", connection->reason ? connection->reason : "no memory");

    /* Once UCX has given up, nothing would come of waiting for the path to return. */
    const bool is_final = at_last || (connection->ucx && connection->ucx->error && peer->is_ready &&
                                      peer->carrier != &connection->endpoint);
    char path[ICCL_MESSAGE_MAX];
    if (iccl_tcp_find_path_fault(connection, is_final ? ICCL_SECOND : ICCL_NEVER, path))
        return iccl_fail(infinicclRemoteError,
                         PATH_FORMAT "; check both nodes, and the links, routes, MTU and firewalls "
                                     "between them, or choose another network with --iccl-net",
                         own_node(peer), node_of(peer, rank), path);
    const char *cause = find_ucx_fault(peer, at_last);
    if (cause)
        return iccl_fail(
            infinicclRemoteError,
            "UCX's path from %s (%s) to %s fails: %s, although TCP from %s works; "
            "check that port and the fabric, or use --iccl-transport=tcp",
            own_node(peer), *connection->ucx->lanes ? connection->ucx->lanes : ucx->resources,
            node_of(peer, rank), cause, iccl_tcp_name_path(connection, &connection->path).text);
    return infinicclSuccess;
}
