/* The worker's life in the context: opening, between calls, and leaving without losing data. */
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "backends/native/ucx/channel.h"

/* How long a process that leaves waits for its last messages to arrive. */
#define FAREWELL_TIME (10 * ICCL_SECOND)
/* While callers progress the worker, the progress thread only looks in now and then. */
#define LOOK_GAP (25 * ICCL_MILLISECOND)

/* UCX's own address follows. */
struct worker_address {
    _Alignas(16) uint64_t id;
};

static struct iccl_worker *worker_of(void *network)
{
    return network;
}

static infinicclResult_t learn(struct iccl_network *network, struct iccl_blob address,
                               struct iccl_connection **connection)
{
    struct iccl_worker *worker = worker_of(network);
    const struct worker_address *head = address.data;
    if (address.bytes <= sizeof *head)
        return iccl_fail(infinicclInternalError, "a rank on another node has no address");
    pthread_mutex_lock(&worker->lock);
    if (!(*connection = iccl_connection_find(worker, head->id)))
        *connection = iccl_connection_add(
            worker, head->id, (struct iccl_blob){head + 1, address.bytes - sizeof *head});
    if (*connection)
        (*connection)->users++;
    pthread_mutex_unlock(&worker->lock);
    return *connection ? infinicclSuccess : iccl_fail_memory();
}

/* A sound connection stays: its process may yet ask about a communicator, or make another. */
static void forget(struct iccl_network *network, struct iccl_connection *const *connections,
                   int count)
{
    struct iccl_worker *worker = worker_of(network);
    pthread_mutex_lock(&worker->lock);
    for (int i = 0; i < count; i++)
        if (connections[i])
            connections[i]->users--;
    iccl_connections_sweep(worker, false);
    pthread_mutex_unlock(&worker->lock);
}

/* Returns whether UCX had nothing to send, or has sent it before the deadline. */
static bool flush(struct iccl_worker *worker, uint64_t deadline, bool *at_once)
{
    ucp_request_param_t param = {0};
    ucs_status_ptr_t request = iccl_ucx.ucp_worker_flush_nbx(worker->ucx.worker, &param);
    *at_once = !UCS_PTR_IS_PTR(request);
    while (iccl_ucx_test(&request) == UCS_INPROGRESS && iccl_channels_linger(worker, deadline))
        continue;
    if (request)
        iccl_ucx.ucp_request_free(request);
    return !request;
}

/*
 * A flush ends when the kernel has the bytes, and TCP throws those away if the peer writes to a
 * socket that we have closed. A rendezvous ends only when the peer has read all before it.
 */
static void await_receipts(struct iccl_worker *worker, uint64_t deadline)
{
    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                 .flags = UCP_AM_SEND_FLAG_RNDV};
    for (struct iccl_connection *it = NULL; (it = iccl_connection_next(worker, it));)
        if (it->has_small_sends && it->trouble == UCS_OK)
            it->receipt = iccl_ucx.ucp_am_send_nbx(it->endpoint, 0, NULL, 0, "", 1, &param);
    for (struct iccl_connection *it = NULL; (it = iccl_connection_next(worker, it));) {
        while (iccl_ucx_test(&it->receipt) == UCS_INPROGRESS && it->trouble == UCS_OK &&
               iccl_channels_linger(worker, deadline))
            continue;
        if (it->receipt)
            iccl_ucx.ucp_request_free(it->receipt);
        it->receipt = NULL;
    }
}

/* All but those whose handshake may be under way; or with `all`, those too. */
static void hang_up(struct iccl_worker *worker, bool all)
{
    for (struct iccl_connection *it = NULL; (it = iccl_connection_next(worker, it));)
        if (all || !it->endpoint || iccl_connection_is_ready(it) || it->trouble != UCS_OK)
            iccl_connection_hang_up(it);
}

/*
 * Whether UCX has nothing left to send. That includes its replies to ranks that are just connecting
 * to us: UCX 1.13 aborts the process if an endpoint or a worker is closed with one pending.
 */
static bool settle(struct iccl_worker *worker)
{
    bool quiet;
    const bool hurries = worker->has_failures && !worker->owes_small_sends;
    const uint64_t farewell = iccl_now() + (hurries ? ICCL_ALARM_TIME : FAREWELL_TIME);
    await_receipts(worker, farewell);
    flush(worker, farewell, &quiet);
    const uint64_t deadline = iccl_now() + ICCL_RELEASE_TIME;
    for (bool all = false; iccl_now() < deadline; all = quiet) {
        hang_up(worker, all);
        iccl_channels_progress(worker);
        if (!flush(worker, deadline, &quiet))
            return false;
        if (quiet && all)
            return true;
    }
    return false;
}

static void free_spares(void **list)
{
    for (void *block; (block = *list); free(block))
        *list = *(void **)block;
}

static void close_worker(struct iccl_resource *resource)
{
    struct iccl_worker *worker = worker_of(resource);
    pthread_mutex_lock(&worker->lock);
    /* A worker that nobody progresses does no harm, as long as what it refers to stays. */
    bool settled = !worker->network.address.data || settle(worker);
    pthread_mutex_unlock(&worker->lock);
    free_spares(&worker->spare_buffers);
    free_spares(&worker->spare_arrivals);
    if (!settled)
        return;
    iccl_ucx_close(&worker->ucx);
    iccl_connections_sweep(worker, true);
    pthread_mutex_destroy(&worker->lock);
    free((void *)worker->network.address.data);
    free(worker->devices);
    free(worker);
}

/* To sleep on UCX's descriptor while callers are at work would wake the thread for each message. */
static int serve(struct iccl_resource *resource, bool urgent, uint64_t *sleep)
{
    struct iccl_worker *worker = worker_of(resource);
    uint64_t longest = urgent ? 50 * ICCL_MICROSECOND : LOOK_GAP;
    int file = -1;
    worker->awaited = urgent;
    if (pthread_mutex_trylock(&worker->lock) == 0) {
        bool in_use = worker->progressed && !urgent;
        bool happened = iccl_channels_progress(worker) || (urgent && worker->eventful);
        worker->progressed = worker->eventful = false;
        ucs_status_t status = happened ? UCS_ERR_BUSY : UCS_ERR_UNSUPPORTED;
        if (!happened && !in_use && worker->ucx.events >= 0)
            status = iccl_ucx.ucp_worker_arm(worker->ucx.worker);
        if (status == UCS_OK)
            file = worker->ucx.events;
        if (status == UCS_ERR_BUSY && !in_use)
            longest = 0;
        pthread_mutex_unlock(&worker->lock);
    }
    if (file < 0)
        *sleep = iccl_min(*sleep, longest);
    return file;
}

/* A program may exit without Destroy while its last message is still on the way. */
static void flush_at_exit(struct iccl_resource *resource)
{
    struct iccl_worker *worker = worker_of(resource);
    if (pthread_mutex_trylock(&worker->lock) != 0)
        return;
    uint64_t deadline = iccl_now() + (worker->has_failures ? ICCL_ALARM_TIME : ICCL_RELEASE_TIME);
    await_receipts(worker, deadline);
    flush(worker, deadline, &(bool){false});
    pthread_mutex_unlock(&worker->lock);
}

static infinicclResult_t open_worker(struct iccl_worker *worker, const char *devices)
{
    if (!(worker->devices = strdup(devices ? devices : "")))
        return iccl_fail_memory();
    if (getrandom(&worker->id, sizeof worker->id, 0) < 0)
        return iccl_fail(infinicclSystemError, "cannot get random bytes: %m");
    ICCL_TRY(iccl_ucx_open(&worker->ucx, devices, iccl_channels_receive, worker));
    size_t bytes = sizeof(struct worker_address) + worker->ucx.address_bytes;
    struct worker_address *address = calloc(1, bytes);
    if (!address)
        return iccl_fail_memory();
    address->id = worker->id;
    memcpy(address + 1, worker->ucx.address, worker->ucx.address_bytes);
    worker->network.address = (struct iccl_blob){address, bytes};
    return infinicclSuccess;
}

static bool is_on(struct iccl_resource *resource, const void *devices)
{
    return strcmp(worker_of(resource)->devices, devices) == 0;
}

infinicclResult_t iccl_network_find(const char *devices, struct iccl_network **network)
{
    static const struct iccl_resource_ops resource_ops = {close_worker, serve, flush_at_exit};
    static const struct iccl_network_ops ops = {learn, forget, iccl_channel_open};
    *network =
        (struct iccl_network *)iccl_context_find(&resource_ops, is_on, devices ? devices : "");
    if (*network)
        return infinicclSuccess;
    struct iccl_worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return iccl_fail_memory();
    worker->network.ops = &ops;
    pthread_mutex_init(&worker->lock, NULL);
    infinicclResult_t result = open_worker(worker, devices);
    if (result != infinicclSuccess) {
        close_worker(&worker->network.resource);
        return result;
    }
    iccl_context_add(&worker->network.resource, &resource_ops);
    *network = &worker->network;
    return infinicclSuccess;
}

infinicclResult_t iccl_net_load(void)
{
    return iccl_ucx_load();
}
