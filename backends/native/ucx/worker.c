/* Each message is an active message. A large one is a rendezvous, in which the receiver reads. */
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "backends/native/ucx/library.h"
#include "common/util/log.h"
#include "common/util/thread.h"

/* Up to one segment. UCX would put a longer eager message together in memory from malloc. */
#define RDMA_EAGER_BYTES (8 * ICCL_KIB - 256)
#define TCP_EAGER_BYTES (64 * ICCL_KIB)

_Static_assert(ICCL_EAGER_BYTES <= RDMA_EAGER_BYTES, "a small Send waits for no receiver");

struct ucx_peer {
    struct iccl_ucx_endpoint public;
    struct ucx_peer *next; /* of those that have been opened */
    ucp_ep_h handle;
    _Alignas(16) char address[];
};

struct ucx_worker {
    struct iccl_ucx public;
    ucp_context_h context;
    ucp_worker_h handle;
    struct ucx_peer *opened; /* UCX may call back for them until it is closed */
    bool has_warned, has_memlock_limit;
    bool is_quiet; /* while settling: the latest flush had nothing to do */
    ucs_status_ptr_t flush;
};

static struct ucx_worker *worker_of(const struct ucx_peer *peer)
{
    return (struct ucx_worker *)peer->public.endpoint.transport;
}

static void note_error(struct ucx_peer *peer, ucs_status_t status)
{
    if (status == UCS_OK || peer->public.error)
        return;
    peer->public.error = iccl_ucp.ucs_status_string(status);
    peer->public.failed_at = iccl_now();
    peer->public.is_unreachable = status == UCS_ERR_UNREACHABLE && !*peer->public.lanes;
}

static void on_error(void *peer, ucp_ep_h handle, ucs_status_t status)
{
    (void)handle;
    note_error(peer, status);
}

static struct iccl_ucx_endpoint *learn(struct iccl_ucx *ucx, struct iccl_blob address)
{
    struct ucx_peer *peer = calloc(1, sizeof *peer + address.bytes);
    if (!peer)
        return NULL;
    peer->public.endpoint.transport = &ucx->transport;
    memcpy(peer->address, address.data, address.bytes);
    return &peer->public;
}

static void open_peer(struct ucx_peer *peer)
{
    struct ucx_worker *worker = worker_of(peer);
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                            UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                            UCP_EP_PARAM_FIELD_ERR_HANDLER,
                              .address = (const ucp_address_t *)peer->address,
                              .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                              .err_handler = {on_error, peer}};
    peer->public.is_open = true;
    peer->next = worker->opened;
    worker->opened = peer;
    note_error(peer, iccl_ucp.ucp_ep_create(worker->handle, &params, &peer->handle));
    if (peer->public.error) {
        peer->handle = NULL;
        return;
    }
    const bool is_rdma = iccl_ucx_list_lanes(peer->handle, peer->public.lanes);
    iccl_log(ICCL_LOG_DEBUG, "connecting over UCX on %s", peer->public.lanes);
    if (!is_rdma && *peer->public.lanes && worker->public.has_rdma && !worker->has_warned) {
        iccl_log(ICCL_LOG_WARN,
                 "UCX has %s, but has chosen %s for another node; see `ibstat` there",
                 worker->public.resources, peer->public.lanes);
        worker->has_warned = true;
    }
}

static void on_pong(void *request, ucs_status_t status, void *argument)
{
    struct ucx_peer *peer = argument;
    peer->public.is_pinging = false;
    peer->public.is_established |= status == UCS_OK;
    note_error(peer, status);
    if (request)
        iccl_ucp.ucp_request_free(request);
}

/* A rendezvous without a header, which its receiver drops. */
static void ping(struct iccl_ucx_endpoint *endpoint)
{
    struct ucx_peer *peer = (struct ucx_peer *)endpoint;
    iccl_ucx_caller = &worker_of(peer)->public;
    if (!endpoint->is_open)
        open_peer(peer);
    if (!endpoint->error && !endpoint->is_pinging) {
        ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK |
                                                     UCP_OP_ATTR_FIELD_USER_DATA |
                                                     UCP_OP_ATTR_FIELD_FLAGS,
                                     .flags = UCP_AM_SEND_FLAG_RNDV,
                                     .cb.send = on_pong,
                                     .user_data = peer};
        endpoint->is_pinging = true;
        endpoint->pings++;
        ucs_status_ptr_t request =
            iccl_ucp.ucp_am_send_nbx(peer->handle, 0, NULL, 0, "", 1, &param);
        if (!UCS_PTR_IS_PTR(request))
            on_pong(NULL, UCS_PTR_STATUS(request), peer);
    }
    iccl_ucx_caller = NULL;
}

static void hang_up(struct iccl_ucx_endpoint *endpoint)
{
    struct ucx_peer *peer = (struct ucx_peer *)endpoint;
    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                 .flags = UCP_EP_CLOSE_FLAG_FORCE};
    note_error(peer, UCS_ERR_CANCELED);
    iccl_ucx_caller = &worker_of(peer)->public;
    ucs_status_ptr_t request =
        peer->handle ? iccl_ucp.ucp_ep_close_nbx(peer->handle, &param) : NULL;
    if (UCS_PTR_IS_PTR(request))
        iccl_ucp.ucp_request_free(request);
    iccl_ucx_caller = NULL;
    peer->handle = NULL;
}

/* UCX 1.13 aborts the process if an endpoint is closed in the middle of its handshake. */
static bool may_hang_up(const struct iccl_ucx_endpoint *endpoint)
{
    return endpoint->is_established || endpoint->error;
}

static void forget(struct iccl_ucx_endpoint *endpoint)
{
    if (!endpoint->is_open)
        free(endpoint);
    else if (may_hang_up(endpoint))
        hang_up(endpoint);
}

/*
 * UCX aborts the process if it cannot register the buffer that it is to read into. So under a limit
 * we do that first, and UCX finds it in its cache.
 */
static bool pin(struct iccl_transfer *transfer)
{
    struct ucx_worker *worker = (struct ucx_worker *)transfer->transport;
    const ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                       UCP_MEM_MAP_PARAM_FIELD_LENGTH,
                                         .address = transfer->body,
                                         .length = transfer->header.length};
    ucp_mem_h handle = NULL;
    if (worker->public.low_limit)
        return false;
    if (worker->has_memlock_limit &&
        iccl_ucp.ucp_mem_map(worker->context, &params, &handle) != UCS_OK) {
        worker->public.low_limit = "ulimit -l";
        return false;
    }
    transfer->registration = handle;
    return true;
}

static void end(struct iccl_transfer *transfer, void *request, ucs_status_t status)
{
    if (transfer->registration)
        iccl_ucp.ucp_mem_unmap(((struct ucx_worker *)transfer->transport)->context,
                               transfer->registration);
    iccl_transfer_end(transfer, status == UCS_OK);
    if (request)
        iccl_ucp.ucp_request_free(request);
}

static void on_sent(void *request, ucs_status_t status, void *argument)
{
    struct iccl_transfer *transfer = argument;
    /* A receiver whose communicator has failed says so itself. */
    if (status != UCS_ERR_REJECTED)
        note_error(transfer->handle, status);
    end(transfer, request, status);
}

static void send_transfer(struct iccl_endpoint *endpoint, struct iccl_transfer *transfer)
{
    struct ucx_peer *peer = transfer->handle = endpoint;
    struct iccl_ucx *ucx = &worker_of(peer)->public;
    const struct iccl_wire_header *header = &transfer->header;
    if (peer->public.error) {
        iccl_transfer_end(transfer, false);
        return;
    }
    /* Only a fetch from the sender shows the receiver how long a probe takes. */
    const bool is_eager = header->length <= (ucx->has_rdma ? RDMA_EAGER_BYTES : TCP_EAGER_BYTES) &&
                          !(header->flags & ICCL_WIRE_PROBE);
    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK |
                                                 UCP_OP_ATTR_FIELD_USER_DATA |
                                                 UCP_OP_ATTR_FIELD_FLAGS,
                                 .flags = is_eager ? UCP_AM_SEND_FLAG_EAGER : UCP_AM_SEND_FLAG_RNDV,
                                 .cb.send = on_sent,
                                 .user_data = transfer};
    transfer->state = ICCL_TRANSFER_MOVING;
    iccl_ucx_caller = ucx;
    ucs_status_ptr_t request = iccl_ucp.ucp_am_send_nbx(peer->handle, 0, header, sizeof *header,
                                                        transfer->body, header->length, &param);
    iccl_ucx_caller = NULL;
    if (!UCS_PTR_IS_PTR(request))
        on_sent(NULL, UCS_PTR_STATUS(request), transfer);
}

static ucs_status_t on_message(void *argument, const void *raw, size_t header_bytes, void *body,
                               size_t body_bytes, const ucp_am_recv_param_t *param)
{
    struct iccl_transport *transport = argument;
    struct iccl_wire_header header;
    if (header_bytes != sizeof header)
        return UCS_OK;
    memcpy(&header, raw, sizeof header);
    const bool is_remote = param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV;
    struct iccl_transfer *transfer =
        header.length == body_bytes
            ? transport->receive(transport, NULL, &header, is_remote ? NULL : body)
            : NULL;
    if (!transfer)
        return is_remote ? UCS_ERR_REJECTED : UCS_OK;
    transfer->handle = body;
    return UCS_INPROGRESS;
}

static void on_fetched(void *request, ucs_status_t status, size_t bytes, void *transfer)
{
    (void)bytes;
    end(transfer, request, status);
}

static void fetch(struct iccl_transfer *transfer)
{
    struct ucx_worker *worker = (struct ucx_worker *)transfer->transport;
    ucp_request_param_t param = {.op_attr_mask =
                                     UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
                                 .cb.recv_am = on_fetched,
                                 .user_data = transfer};
    iccl_ucx_caller = &worker->public;
    if (!pin(transfer)) {
        /* Not refused, which its sender would take for a receipt, until the failure is told. */
        iccl_ucx_caller = NULL;
        return;
    }
    transfer->state = ICCL_TRANSFER_MOVING;
    ucs_status_ptr_t request = iccl_ucp.ucp_am_recv_data_nbx(
        worker->handle, transfer->handle, transfer->body, transfer->header.length, &param);
    iccl_ucx_caller = NULL;
    if (!UCS_PTR_IS_PTR(request))
        on_fetched(NULL, UCS_PTR_STATUS(request), 0, transfer);
}

/* UCX cannot take back what it has begun. */
static void withdraw(struct iccl_transfer *transfer)
{
    (void)transfer;
}

static void refuse(struct iccl_transfer *transfer)
{
    if (transfer->state != ICCL_TRANSFER_WAITING)
        return;
    iccl_ucx_caller = (struct iccl_ucx *)transfer->transport;
    iccl_ucp.ucp_am_data_release(((struct ucx_worker *)iccl_ucx_caller)->handle, transfer->handle);
    iccl_ucx_caller = NULL;
    iccl_transfer_end(transfer, false);
}

static bool progress(struct iccl_ucx *ucx)
{
    iccl_ucx_caller = ucx;
    const bool happened = iccl_ucp.ucp_worker_progress(((struct ucx_worker *)ucx)->handle);
    iccl_ucx_caller = NULL;
    return happened;
}

static bool arm(struct iccl_ucx *ucx)
{
    return iccl_ucp.ucp_worker_arm(((struct ucx_worker *)ucx)->handle) == UCS_OK;
}

/* UCX 1.13 also aborts if the worker closes with a reply to another process's handshake pending. */
static bool settle(struct iccl_ucx *ucx)
{
    struct ucx_worker *worker = (struct ucx_worker *)ucx;
    if (worker->flush && iccl_ucp.ucp_request_check_status(worker->flush) == UCS_INPROGRESS)
        return false;
    if (worker->flush)
        iccl_ucp.ucp_request_free(worker->flush);
    const bool all = worker->is_quiet;
    for (struct ucx_peer *peer = worker->opened; peer; peer = peer->next)
        if (all || may_hang_up(&peer->public))
            hang_up(&peer->public);
    progress(ucx);
    worker->flush = iccl_ucp.ucp_worker_flush_nbx(worker->handle, &(ucp_request_param_t){0});
    if ((worker->is_quiet = !UCS_PTR_IS_PTR(worker->flush)))
        worker->flush = NULL;
    return all && worker->is_quiet;
}

static void close_worker(struct iccl_ucx *ucx)
{
    struct ucx_worker *worker = (struct ucx_worker *)ucx;
    ucx->is_closing = true;
    iccl_ucx_caller = ucx;
    if (ucx->address.data)
        iccl_ucp.ucp_worker_release_address(worker->handle, (ucp_address_t *)ucx->address.data);
    if (worker->handle)
        iccl_ucp.ucp_worker_destroy(worker->handle);
    if (worker->context)
        iccl_ucp.ucp_cleanup(worker->context);
    iccl_ucx_caller = NULL;
    for (struct ucx_peer *peer; (peer = worker->opened); free(peer))
        worker->opened = peer->next;
    free(worker);
}

static ucs_status_t start(struct ucx_worker *worker, const char *devices)
{
    struct iccl_ucx *ucx = &worker->public;
    ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                  .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                      UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
        .flags = UCP_AM_FLAG_WHOLE_MSG,
        .cb = on_message,
        .arg = &ucx->transport};
    ucs_status_t status = iccl_ucx_open_context(devices, &worker->context);
    if (status == UCS_OK)
        status = iccl_ucp.ucp_worker_create(worker->context, &params, &worker->handle);
    if (status == UCS_OK)
        status = iccl_ucp.ucp_worker_get_efd(worker->handle, &ucx->events);
    if (status == UCS_OK)
        status = iccl_ucp.ucp_worker_set_am_recv_handler(worker->handle, &handler);
    if (status == UCS_OK)
        status = iccl_ucp.ucp_worker_get_address(
            worker->handle, (ucp_address_t **)&ucx->address.data, &ucx->address.bytes);
    if (status == UCS_OK)
        ucx->has_rdma = iccl_ucx_list_resources(worker->context, ucx->resources);
    struct rlimit locked = {0};
    getrlimit(RLIMIT_MEMLOCK, &locked);
    worker->has_memlock_limit = ucx->has_rdma && locked.rlim_cur != RLIM_INFINITY;
    return status;
}

infinicclResult_t iccl_ucx_open(const struct iccl_transport *model, const char *devices,
                                struct iccl_ucx **ucx)
{
    static const struct iccl_transport_ops transport_ops = {send_transfer, fetch, withdraw, refuse};
    static const struct iccl_ucx_ops ops = {learn,    forget, ping,   hang_up,
                                            progress, arm,    settle, close_worker};
    ICCL_TRY(iccl_ucx_load());
    struct ucx_worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return iccl_fail_memory();
    worker->public.transport =
        (struct iccl_transport){&transport_ops, false, model->spares, model->receive, model->owner};
    worker->public.ops = &ops;
    struct iccl_signal_guard guard;
    iccl_signals_block(&guard);
    iccl_ucx_caller = &worker->public;
    const ucs_status_t status = start(worker, devices);
    iccl_ucx_caller = NULL;
    iccl_signals_restore(&guard);
    const char *low_limit = worker->public.low_limit;
    if (status == UCS_OK && !low_limit) {
        *ucx = &worker->public;
        return infinicclSuccess;
    }
    close_worker(&worker->public);
    devices = devices ? devices : "the devices in UCX_NET_DEVICES";
    if (low_limit)
        return iccl_fail(infinicclSystemError, "UCX cannot start on %.200s within %s; raise that",
                         devices, low_limit);
    return iccl_fail(infinicclSystemError,
                     "UCX cannot start on %.200s: %s; compare that with `ucx_info -d`", devices,
                     iccl_ucp.ucs_status_string(status));
}
