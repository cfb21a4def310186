#include "backends/native/ucx/worker.h"

#include <stdlib.h>
#include <string.h>

struct iccl_connection *iccl_connection_find(const struct iccl_worker *worker, uint64_t id)
{
    struct iccl_connection *found = worker->connections[id % ICCL_BUCKETS];
    while (found && (found->id != id || found->trouble != UCS_OK))
        found = found->next;
    return found;
}

struct iccl_connection *iccl_connection_add(struct iccl_worker *worker, uint64_t id,
                                            struct iccl_blob ucx_address)
{
    struct iccl_connection **bucket = &worker->connections[id % ICCL_BUCKETS];
    struct iccl_connection *connection = malloc(sizeof *connection + ucx_address.bytes);
    if (!connection)
        return NULL;
    *connection = (struct iccl_connection){.next = *bucket, .worker = worker, .id = id};
    memcpy(connection->address, ucx_address.data, ucx_address.bytes);
    return *bucket = connection;
}

struct iccl_connection *iccl_connection_next(const struct iccl_worker *worker,
                                             const struct iccl_connection *connection)
{
    struct iccl_connection *next = connection ? connection->next : NULL;
    for (size_t i = connection ? connection->id % ICCL_BUCKETS + 1 : 0; !next && i < ICCL_BUCKETS;
         i++)
        next = worker->connections[i];
    return next;
}

static void note_trouble(void *connection, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)endpoint;
    ((struct iccl_connection *)connection)->trouble = status;
}

bool iccl_connection_open(struct iccl_connection *connection)
{
    if (connection->endpoint || connection->trouble != UCS_OK)
        return connection->trouble == UCS_OK;
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                            UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                            UCP_EP_PARAM_FIELD_ERR_HANDLER,
                              .address = (const ucp_address_t *)connection->address,
                              .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                              .err_handler = {note_trouble, connection}};
    ucs_status_t status =
        iccl_ucx.ucp_ep_create(connection->worker->ucx.worker, &params, &connection->endpoint);
    if (status != UCS_OK) {
        connection->endpoint = NULL;
        connection->trouble = status;
        return false;
    }
    /* An empty message, which its receiver drops, goes out when the handshake is over. */
    connection->greeting = iccl_ucx.ucp_am_send_nbx(connection->endpoint, 0, NULL, 0, NULL, 0,
                                                    &(ucp_request_param_t){0});
    return true;
}

bool iccl_connection_is_ready(struct iccl_connection *connection)
{
    if (!iccl_connection_open(connection))
        return false;
    if (ICCL_UNLIKELY(!connection->established)) {
        ucs_status_t status = iccl_ucx_test(&connection->greeting);
        connection->established = status == UCS_OK;
        if (status != UCS_INPROGRESS && connection->trouble == UCS_OK)
            connection->trouble = status;
    }
    return connection->established;
}

ucs_status_ptr_t iccl_connection_send(struct iccl_connection *connection,
                                      const struct iccl_wire_header *header, const void *body,
                                      size_t bytes, const ucp_request_param_t *param)
{
    if (!iccl_connection_open(connection))
        return UCS_STATUS_PTR(connection->trouble);
    return iccl_ucx.ucp_am_send_nbx(connection->endpoint, 0, header, sizeof *header, body, bytes,
                                    param);
}

struct notice {
    struct iccl_worker *worker;
    struct iccl_wire_header header;
    char body[];
};

static void free_notice(void *request, ucs_status_t status, void *notice)
{
    (void)status;
    ((struct notice *)notice)->worker->notices--;
    free(notice);
    iccl_ucx.ucp_request_free(request);
}

void iccl_connection_notify(struct iccl_connection *connection, struct iccl_wire_header header,
                            const void *body, size_t bytes)
{
    struct notice *notice = malloc(sizeof *notice + bytes);
    if (!notice) {
        connection->trouble = UCS_ERR_NO_MEMORY;
        return;
    }
    *notice = (struct notice){connection->worker, header};
    if (bytes)
        memcpy(notice->body, body, bytes);
    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK |
                                                 UCP_OP_ATTR_FIELD_USER_DATA |
                                                 UCP_OP_ATTR_FIELD_FLAGS,
                                 .flags = UCP_AM_SEND_FLAG_EAGER,
                                 .cb.send = free_notice,
                                 .user_data = notice};
    ucs_status_ptr_t request =
        iccl_connection_send(connection, &notice->header, notice->body, bytes, &param);
    if (UCS_PTR_IS_PTR(request))
        connection->worker->notices++; /* NOLINT(*Malloc): free_notice frees it */
    else
        free(notice);
}

void iccl_connection_hang_up(struct iccl_connection *connection)
{
    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                 .flags = UCP_EP_CLOSE_FLAG_FORCE};
    if (connection->trouble == UCS_OK)
        connection->trouble = UCS_ERR_CANCELED;
    ucs_status_ptr_t request =
        connection->endpoint ? iccl_ucx.ucp_ep_close_nbx(connection->endpoint, &param) : NULL;
    if (UCS_PTR_IS_PTR(request))
        iccl_ucx.ucp_request_free(request);
    if (UCS_PTR_IS_PTR(connection->greeting))
        iccl_ucx.ucp_request_free(connection->greeting);
    connection->endpoint = connection->greeting = NULL;
}

void iccl_connections_sweep(struct iccl_worker *worker, bool all)
{
    for (size_t i = 0; i < ICCL_BUCKETS; i++) {
        for (struct iccl_connection **link = &worker->connections[i], *it; (it = *link);) {
            if (!all && (it->users || it->trouble == UCS_OK)) {
                link = &it->next;
                continue;
            }
            if (!all)
                iccl_connection_hang_up(it);
            *link = it->next;
            free(it);
        }
    }
}
