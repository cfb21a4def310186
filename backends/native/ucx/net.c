/* The network's life: opening, what the backend asks of it, and leaving without losing data. */
#include <stdlib.h>
#include <string.h>

#include "backends/native/ucx/helper.h"
#include "backends/native/ucx/peer.h"
#include "common/util/clock.h"

/* How long a rank that leaves waits for its last messages to arrive, and for UCX to let go. */
#define FAREWELL_TIME (10 * ICCL_SECOND)
#define ALARM_TIME (500 * ICCL_MILLISECOND)
#define RELEASE_TIME ICCL_SECOND

static struct iccl_network *network_of(struct iccl_net *net)
{
    return (struct iccl_network *)net;
}

static void net_lock(struct iccl_net *net)
{
    pthread_mutex_lock(&network_of(net)->lock);
}

static void net_unlock(struct iccl_net *net)
{
    pthread_mutex_unlock(&network_of(net)->lock);
}

static void net_progress(struct iccl_net *net)
{
    iccl_network_progress(network_of(net));
}

static infinicclResult_t net_connect(struct iccl_net *net, int rank, struct iccl_links *links)
{
    struct iccl_peer *peer = iccl_peer_get(network_of(net), rank);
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
    struct iccl_peer *peer = iccl_peer_get(network_of(net), rank);
    /* One question at a time, so that they do not pile up for a rank that is stopped. */
    if (!peer || peer->asked_at > not_since || peer->asked_at > peer->answered_at)
        return;
    peer->asked_at = iccl_now();
    iccl_peer_tell(peer, (struct iccl_wire_header){.type = ICCL_WIRE_ASK}, NULL, 0);
}

static const struct iccl_status_report *net_answer(struct iccl_net *net, int rank, uint64_t since)
{
    const struct iccl_peer *peer = network_of(net)->by_rank[rank];
    return peer && peer->answered_at > since ? &peer->report : NULL;
}

static const char *net_gone(struct iccl_net *net, int rank)
{
    struct iccl_peer *peer = network_of(net)->by_rank[rank];
    if (!peer || peer->trouble == UCS_OK)
        return NULL;
    snprintf(peer->fate, sizeof peer->fate, "has left, died or cannot be reached (%s)",
             iccl_ucx.ucs_status_string(peer->trouble));
    return peer->fate;
}

/* One turn of a bounded wait. Returns whether to go on. */
static bool linger(struct iccl_network *network, uint64_t deadline)
{
    if (!iccl_network_progress(network))
        iccl_sleep(20 * ICCL_MICROSECOND);
    return iccl_now() < deadline;
}

/* Returns the request if the time did not suffice. */
static ucs_status_ptr_t flush(struct iccl_network *network, uint64_t time)
{
    ucp_request_param_t param = {0};
    ucs_status_ptr_t request = iccl_ucx.ucp_worker_flush_nbx(network->ucx.worker, &param);
    uint64_t deadline = iccl_now() + time;
    while (iccl_ucx_test(&request) == UCS_INPROGRESS && linger(network, deadline))
        continue;
    return request;
}

static void hang_up(struct iccl_peer *peer, uint64_t deadline)
{
    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                 .flags = UCP_EP_CLOSE_FLAG_FORCE};
    peer->trouble = UCS_ERR_CANCELED;
    ucs_status_ptr_t request =
        peer->endpoint ? iccl_ucx.ucp_ep_close_nbx(peer->endpoint, &param) : NULL;
    peer->endpoint = NULL;
    for (bool busy = true; busy;) {
        busy = iccl_ucx_test(&request) == UCS_INPROGRESS;
        for (enum iccl_lane lane = 0; lane < ICCL_WIRE_LANES; lane++)
            busy |= iccl_stream_busy(peer, lane);
        busy = busy && linger(peer->network, deadline);
    }
    if (request)
        iccl_ucx.ucp_request_free(request);
}

/* All but those whose handshake may be under way, which `settle` takes. */
static bool hang_up_all(struct iccl_network *network, uint64_t deadline)
{
    struct iccl_peer *newest = network->peers;
    for (struct iccl_peer *peer = newest; peer; peer = peer->next)
        if (peer->heard || peer->trouble != UCS_OK || !peer->endpoint)
            hang_up(peer, deadline);
    return network->peers == newest;
}

/*
 * Whether UCX has nothing left to send. That includes its replies to ranks that are just connecting
 * to us: UCX 1.13 aborts the process if an endpoint or a worker is closed with one pending.
 */
static bool settle(struct iccl_network *network)
{
    for (uint64_t deadline = iccl_now() + RELEASE_TIME;;) {
        hang_up_all(network, deadline);
        ucp_request_param_t param = {0};
        ucs_status_ptr_t request = iccl_ucx.ucp_worker_flush_nbx(network->ucx.worker, &param);
        if (!UCS_PTR_IS_PTR(request)) {
            struct iccl_peer *open = network->peers;
            while (open && !open->endpoint)
                open = open->next;
            if (!open)
                return true;
            hang_up(open, deadline);
            continue;
        }
        while (iccl_ucx_test(&request) == UCS_INPROGRESS && linger(network, deadline))
            continue;
        if (request)
            iccl_ucx.ucp_request_free(request);
        if (iccl_now() >= deadline)
            return false;
    }
}

/* Afterwards UCX touches no buffer, and the links are gone. */
static void shut_down(struct iccl_network *network, uint64_t flush_time)
{
    iccl_helper_stop(network->helper);
    network->helper = NULL;
    if (network->peers) {
        ucs_status_ptr_t flushing = flush(network, flush_time);
        uint64_t deadline = iccl_now() + RELEASE_TIME;
        while (!hang_up_all(network, deadline))
            continue;
        while (iccl_ucx_test(&flushing) == UCS_INPROGRESS && linger(network, deadline))
            continue;
        if (flushing)
            iccl_ucx.ucp_request_free(flushing);
    }
    bool settled = !network->ucx.worker || !network->addresses || settle(network);
    for (struct iccl_peer *peer = network->peers; peer; peer = peer->next)
        for (enum iccl_lane lane = 0; lane < ICCL_WIRE_LANES; lane++)
            iccl_stream_release(peer, lane);
    /* A worker that nobody progresses does no harm. */
    if (!settled)
        network->ucx = (struct iccl_ucx_worker){0};
    iccl_ucx_close(&network->ucx);
    while (network->peers) {
        struct iccl_peer *peer = network->peers;
        network->peers = peer->next;
        free(peer);
    }
}

static void net_fail(struct iccl_net *net)
{
    struct iccl_network *network = network_of(net);
    net_lock(net);
    /* If a neighbour is still writing the alarm, the closed connections have to say it. */
    for (struct iccl_peer *peer = network->peers; peer; peer = peer->next)
        iccl_peer_alarm(peer);
    net_unlock(net);
    shut_down(network, ALARM_TIME);
}

static void net_close(struct iccl_net *net)
{
    struct iccl_network *network = network_of(net);
    shut_down(network, FAREWELL_TIME);
    while (network->spare_buffers) {
        void *buffer = network->spare_buffers;
        network->spare_buffers = *(void **)buffer;
        free(buffer);
    }
    pthread_mutex_destroy(&network->lock);
    free(network->addresses);
    free(network->by_rank);
    free(network);
}

static bool tend(void *argument)
{
    struct iccl_network *network = argument;
    if (pthread_mutex_trylock(&network->lock) != 0)
        return false;
    bool happened = iccl_network_progress(network);
    pthread_mutex_unlock(&network->lock);
    return happened;
}

/* A program may exit without Destroy while its last message is still on the way. */
static void flush_at_exit(void *argument)
{
    struct iccl_network *network = argument;
    if (pthread_mutex_trylock(&network->lock) != 0)
        return;
    ucs_status_ptr_t request = flush(network, RELEASE_TIME);
    if (request)
        iccl_ucx.ucp_request_free(request);
    pthread_mutex_unlock(&network->lock);
}

static infinicclResult_t net_start(struct iccl_net *net, struct iccl_blob *addresses, size_t skip)
{
    struct iccl_network *network = network_of(net);
    network->addresses = addresses;
    network->address_skip = skip;
    return iccl_helper_start(&(struct iccl_chores){tend, flush_at_exit, network}, &network->helper);
}

infinicclResult_t iccl_net_open(const struct iccl_net_setup *setup, struct iccl_net **net)
{
    static const struct iccl_net_ops ops = {net_lock,    net_unlock, net_progress,
                                            net_connect, net_ask,    net_answer,
                                            net_gone,    net_fail,   net_close};
    struct iccl_network *network = malloc(sizeof *network);
    if (!network)
        return iccl_fail_memory();
    *network = (struct iccl_network){.net = {.ops = &ops, .start = net_start},
                                     .setup = *setup,
                                     .lock = PTHREAD_MUTEX_INITIALIZER};
    *net = &network->net;
    network->by_rank = calloc(setup->team->size, sizeof *network->by_rank);
    if (!network->by_rank)
        return iccl_fail_memory();
    ICCL_TRY(iccl_ucx_open(&network->ucx, setup->devices, iccl_network_receive, network));
    network->net.address = (struct iccl_blob){network->ucx.address, network->ucx.address_bytes};
    return infinicclSuccess;
}
