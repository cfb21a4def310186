/* The network's life in the context: opening, between calls, and leaving without losing data. */
#include <stdlib.h>
#include <string.h>

#include "backends/native/net/channel.h"
#include "common/util/log.h"

/* How long a process that leaves waits for its last messages to arrive. */
#define FAREWELL_TIME (10 * ICCL_SECOND)
/* While callers progress the network, the progress thread only looks in now and then. */
#define LOOK_GAP (25 * ICCL_MILLISECOND)
#define CONNECTING_GAP (5 * ICCL_MILLISECOND)

struct iccl_blob iccl_network_address(const struct iccl_network *network)
{
    return (struct iccl_blob){network->tcp.address, network->tcp.address->bytes};
}

infinicclResult_t iccl_network_learn(struct iccl_network *network, struct iccl_blob blob,
                                     struct iccl_tcp_endpoint **connection)
{
    const struct iccl_tcp_address *address = iccl_tcp_address_read(blob);
    if (!address)
        return iccl_fail(infinicclInternalError, "a rank on another node has no address");
    pthread_mutex_lock(&network->lock);
    if ((*connection = iccl_tcp_learn(&network->tcp, address)))
        (*connection)->users++;
    pthread_mutex_unlock(&network->lock);
    return *connection ? infinicclSuccess : iccl_fail_memory();
}

infinicclResult_t iccl_network_learn_ucx(struct iccl_network *network,
                                         struct iccl_tcp_endpoint *connection,
                                         struct iccl_blob address)
{
    pthread_mutex_lock(&network->lock);
    const bool is_known = !network->ucx || !address.bytes || connection->ucx ||
                          (connection->ucx = network->ucx->ops->learn(network->ucx, address));
    pthread_mutex_unlock(&network->lock);
    return is_known ? infinicclSuccess : iccl_fail_memory();
}

static void forget_ucx(struct iccl_network *network, struct iccl_tcp_endpoint *connection)
{
    struct iccl_ucx_endpoint *ucx = connection->ucx;
    if (!ucx)
        return;
    network->has_lost_handshake |= connection->state == ICCL_TCP_CLOSED && ucx->is_pinging &&
                                   !ucx->is_established && !ucx->error;
    network->ucx->ops->forget(ucx);
    connection->ucx = NULL;
}

/* An open connection stays: its process may yet ask about a communicator, or make another. */
void iccl_network_leave(struct iccl_network *network, struct iccl_tcp_endpoint *const *connections,
                        int count)
{
    pthread_mutex_lock(&network->lock);
    for (int i = 0; i < count; i++)
        if (connections[i])
            connections[i]->users--;
    for (struct iccl_tcp_endpoint *it = NULL; (it = iccl_tcp_endpoint_next(&network->tcp, it));)
        if (!it->users && it->state != ICCL_TCP_OPEN)
            forget_ucx(network, it);
    iccl_tcp_sweep(&network->tcp);
    pthread_mutex_unlock(&network->lock);
    iccl_context_drop(&network->resource);
}

static uint64_t farewell_deadline(const struct iccl_network *network)
{
    return iccl_now() +
           (network->has_failures && !network->sound_senders ? ICCL_ALARM_TIME : FAREWELL_TIME);
}

/* One turn of the wait for a peer's receipt. */
static bool linger_for(struct iccl_network *network, const struct iccl_tcp_endpoint *connection,
                       uint64_t deadline)
{
    return iccl_channels_linger(network, connection->is_given_up ? 0 : deadline);
}

static bool has_ucx_traffic(const struct iccl_tcp_endpoint *connection)
{
    return connection->state == ICCL_TCP_OPEN && connection->ucx &&
           connection->ucx->is_established && !connection->ucx->error;
}

/* A send has ended once UCX has its bytes. A ping ends when the peer has, or TCP shows it gone. */
static void await_ucx_receipts(struct iccl_network *network, uint64_t deadline)
{
    struct iccl_tcp *tcp = &network->tcp;
    /* A ping that is under way may be older than the last message. */
    for (int round = 0; round < 2; round++) {
        for (struct iccl_tcp_endpoint *it = NULL; round && (it = iccl_tcp_endpoint_next(tcp, it));)
            if (has_ucx_traffic(it))
                network->ucx->ops->ping(it->ucx);
        for (struct iccl_tcp_endpoint *it = NULL; (it = iccl_tcp_endpoint_next(tcp, it));) {
            it->users++;
            while (has_ucx_traffic(it) && it->ucx->is_pinging && linger_for(network, it, deadline))
                continue;
            it->users--;
        }
    }
}

/* The kernel drops what it has not sent, if the peer writes to a socket that we have closed. */
static void await_tcp_receipts(struct iccl_network *network, uint64_t deadline)
{
    for (struct iccl_tcp_endpoint *it = NULL; (it = iccl_tcp_endpoint_next(&network->tcp, it));) {
        it->users++;
        while (!iccl_tcp_is_flushed(it) && linger_for(network, it, deadline))
            continue;
        if (!network->has_failures && !iccl_tcp_is_flushed(it))
            iccl_log(ICCL_LOG_WARN, "leaving, although the last messages from %s have not arrived",
                     iccl_tcp_name_path(it, &it->path).text);
        it->users--;
    }
}

/* Returns whether UCX has been closed. If not, nobody progresses it again, which does no harm. */
static bool close_ucx(struct iccl_network *network, uint64_t farewell)
{
    struct iccl_ucx *ucx = network->ucx;
    await_ucx_receipts(network, farewell);
    for (struct iccl_tcp_endpoint *it = NULL; (it = iccl_tcp_endpoint_next(&network->tcp, it));)
        forget_ucx(network, it);
    bool is_settled;
    /* An endpoint in its handshake cannot be hung up, and RDMA is slow to find its peer gone. */
    const uint64_t patience = ICCL_RELEASE_TIME / (network->has_lost_handshake ? 10 : 1);
    for (uint64_t deadline = iccl_now() + patience;
         !(is_settled = ucx->ops->settle(ucx)) && iccl_channels_linger(network, deadline);)
        continue;
    network->ucx = NULL;
    if (is_settled)
        ucx->ops->close(ucx);
    return is_settled;
}

static void close_network(struct iccl_resource *resource)
{
    struct iccl_network *network = (struct iccl_network *)resource;
    pthread_mutex_lock(&network->lock);
    const uint64_t farewell = farewell_deadline(network);
    const bool is_settled = !network->ucx || close_ucx(network, farewell);
    iccl_tcp_shut_down(&network->tcp);
    await_tcp_receipts(network, farewell);
    iccl_tcp_close(&network->tcp);
    iccl_spares_release(&network->spares);
    pthread_mutex_unlock(&network->lock);
    if (!is_settled)
        return;
    pthread_mutex_destroy(&network->lock);
    free(network);
}

/* To sleep on the descriptors while callers are at work would wake the thread for each message. */
static void serve(struct iccl_resource *resource, bool urgent, uint64_t *sleep,
                  int files[ICCL_RESOURCE_FILES])
{
    struct iccl_network *network = (struct iccl_network *)resource;
    uint64_t longest = urgent ? 50 * ICCL_MICROSECOND : LOOK_GAP;
    network->awaited = urgent;
    if (pthread_mutex_trylock(&network->lock) == 0) {
        struct iccl_ucx *ucx = network->ucx;
        const bool in_use = network->progressed && !urgent;
        const bool happened =
            iccl_channels_progress(network, true) || (urgent && network->eventful);
        network->progressed = network->eventful = false;
        if (!in_use && (happened || (ucx && !ucx->ops->arm(ucx)))) {
            longest = 0;
        } else if (!in_use) {
            files[0] = network->tcp.epoll;
            files[1] = ucx ? ucx->events : -1;
            longest = iccl_tcp_has_timers(&network->tcp) ? CONNECTING_GAP : ICCL_NEVER;
        }
        pthread_mutex_unlock(&network->lock);
    }
    *sleep = iccl_min(*sleep, longest);
}

/* A program may exit without Destroy while its last message is still on the way. */
static void flush_at_exit(struct iccl_resource *resource)
{
    struct iccl_network *network = (struct iccl_network *)resource;
    /* This very thread may hold the lock, if it exits from a signal handler. */
    for (uint64_t deadline = iccl_now() + ICCL_SECOND; pthread_mutex_trylock(&network->lock) != 0;
         iccl_sleep(20 * ICCL_MICROSECOND))
        if (iccl_now() >= deadline)
            return;
    const uint64_t farewell = farewell_deadline(network);
    if (network->ucx)
        await_ucx_receipts(network, farewell);
    await_tcp_receipts(network, farewell);
    pthread_mutex_unlock(&network->lock);
}

static bool is_one_host(const struct iccl_team *team)
{
    bool one_host = true;
    for (int rank = 1; rank < team->size; rank++)
        one_host &= team->members[rank]->network == team->members[0]->network;
    return one_host;
}

static bool fits(struct iccl_resource *resource, const void *wish)
{
    const struct iccl_network *network = (struct iccl_network *)resource;
    const struct iccl_team *team = wish;
    return strcmp(network->net, team->settings.net) == 0 &&
           network->transport == team->settings.transport && network->one_host == is_one_host(team);
}

infinicclResult_t iccl_network_find(const struct iccl_team *team, struct iccl_network **out)
{
    static const struct iccl_resource_ops ops = {close_network, serve, flush_at_exit};
    if ((*out = (struct iccl_network *)iccl_context_find(&ops, fits, team)))
        return infinicclSuccess;
    struct iccl_network *network = calloc(1, sizeof *network);
    if (!network)
        return iccl_fail_memory();
    pthread_mutex_init(&network->lock, NULL);
    memcpy(network->net, team->settings.net, sizeof network->net);
    network->transport = team->settings.transport;
    network->one_host = is_one_host(team);
    network->tcp.transport = (struct iccl_transport){
        .spares = &network->spares, .receive = iccl_channels_receive, .owner = network};
    infinicclResult_t result = iccl_tcp_open(&network->tcp, &team->settings,
                                             team->members[team->rank]->node, network->one_host);
    if (result != infinicclSuccess) {
        close_network(&network->resource);
        return result;
    }
    iccl_context_add(&network->resource, &ops);
    *out = network;
    return infinicclSuccess;
}
