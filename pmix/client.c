#include "pmix/client.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct client {
    struct iccl_boot boot;
    int fd;
    uint64_t process;
    char server[sizeof((struct iccl_target *)0)->server];
    infinicclResult_t failure; /* sticky, because the ranks no longer agree on the round */
    char message[ICCL_MESSAGE_MAX];
};

static bool send_frame(const struct client *client, struct iccl_header header, const void *body,
                       struct iccl_timer *timer)
{
    unsigned char bytes[ICCL_HEADER_BYTES];
    iccl_header_encode(header, bytes);
    return iccl_socket_write_all(client->fd, bytes, sizeof bytes, timer) &&
           iccl_socket_write_all(client->fd, body, header.bytes, timer);
}

static infinicclResult_t fail_lost(const struct client *client)
{
    if (errno == ETIMEDOUT)
        return iccl_fail(infinicclRemoteError,
                         "%s has stopped answering; check that it is running and reachable, or "
                         "raise ICCL_TIMEOUT",
                         client->server);
    return iccl_fail(infinicclRemoteError,
                     "%s died or left during start-up; see its output for the cause",
                     client->server);
}

static infinicclResult_t receive(const struct client *client, void *data, size_t bytes,
                                 struct iccl_timer *timer)
{
    return iccl_socket_read_all(client->fd, data, bytes, timer) ? infinicclSuccess
                                                                : fail_lost(client);
}

static infinicclResult_t receive_reply(const struct client *client, struct iccl_timer *timer,
                                       struct iccl_blob **all)
{
    unsigned char bytes[ICCL_HEADER_BYTES];
    struct iccl_header header;
    ICCL_TRY(receive(client, bytes, sizeof bytes, timer));
    if (!iccl_header_decode(bytes, client->boot.size, &header) ||
        (header.kind != ICCL_FRAME_RESULT && header.kind != ICCL_FRAME_ERROR))
        return iccl_fail(infinicclRemoteError, "%s sent a malformed reply", client->server);
    char *body = malloc(header.bytes + 1);
    if (!body)
        return iccl_fail_memory();
    infinicclResult_t result = receive(client, body, header.bytes, timer);
    if (result == infinicclSuccess && header.kind == ICCL_FRAME_ERROR)
        result = iccl_fail((infinicclResult_t)header.value, "%.*s", (int)header.bytes, body);
    if (result == infinicclSuccess)
        result = iccl_result_decode((struct iccl_blob){body, header.bytes}, client->boot.size, all);
    free(body);
    return result;
}

/* Only the server knows who is missing, so at the time-out we ask it. */
static infinicclResult_t finish_round(const struct client *client, uint64_t timeout,
                                      struct iccl_timer *timer, struct iccl_blob **all)
{
    bool late = !iccl_socket_wait(client->fd, POLLIN, timer);
    if (timeout)
        *timer = iccl_timer_start(timer->left + ICCL_BOOT_INQUIRY);
    if (late)
        send_frame(client, (struct iccl_header){ICCL_FRAME_GIVE_UP, timeout, 0}, NULL, timer);
    ICCL_TRY(receive_reply(client, timer, all));
    send_frame(client, (struct iccl_header){.kind = ICCL_FRAME_RECEIVED}, NULL, timer);
    return infinicclSuccess;
}

static infinicclResult_t allgather(struct iccl_boot *boot, struct iccl_blob mine, uint64_t timeout,
                                   struct iccl_blob **all)
{
    struct client *client = (struct client *)boot;
    *all = NULL;
    if (client->process != iccl_socket_process())
        return iccl_fail(infinicclInvalidUsage, "a forked child cannot act for its parent's rank");
    if (client->failure != infinicclSuccess)
        return iccl_fail(client->failure, "%s", client->message);
    ICCL_TRY(iccl_blob_check(mine, ICCL_BLOB_LIMIT));
    struct iccl_timer timer = iccl_timer_start(timeout);
    struct iccl_header header = {ICCL_FRAME_BLOB, 0, mine.bytes};
    /* A server that has gone may have left an error for us to read. */
    if (send_frame(client, header, mine.data, &timer) || errno != ETIMEDOUT)
        client->failure = finish_round(client, timeout, &timer, all);
    else
        client->failure = fail_lost(client);
    if (client->failure != infinicclSuccess) {
        snprintf(client->message, sizeof client->message, "%s", iccl_error_message());
        iccl_socket_close(&client->fd);
    }
    return client->failure;
}

static void close_client(struct iccl_boot *boot)
{
    struct client *client = (struct client *)boot;
    if (client->process == iccl_socket_process())
        iccl_socket_close(&client->fd);
    free(client);
}

static infinicclResult_t join(struct client *client, const struct iccl_target *target,
                              uint64_t timeout)
{
    struct iccl_boot *boot = &client->boot;
    struct iccl_hello hello = {.rank = boot->rank, .size = boot->size, .process = client->process};
    memcpy(hello.node, boot->node, sizeof hello.node);
    struct iccl_timer timer = iccl_timer_start(timeout);
    struct iccl_blob *nodes;
    ICCL_TRY(iccl_dial(target, &hello, &timer, &client->fd));
    ICCL_TRY(finish_round(client, timeout, &timer, &nodes));
    size_t bytes = strlen(boot->node);
    for (int rank = 0; rank < boot->rank; rank++)
        if (nodes[rank].bytes == bytes && memcmp(nodes[rank].data, boot->node, bytes) == 0)
            boot->local_rank++;
    free(nodes);
    return infinicclSuccess;
}

infinicclResult_t iccl_client_join(const struct iccl_target *target, const char *method, int rank,
                                   int size, uint64_t timeout, struct iccl_boot **boot)
{
    struct client *client = calloc(1, sizeof *client);
    if (!client)
        return iccl_fail_memory();
    client->boot = (struct iccl_boot){.method = method,
                                      .rank = rank,
                                      .size = size,
                                      .allgather = allgather,
                                      .close = close_client};
    iccl_boot_node_name(client->boot.node);
    client->fd = -1;
    client->process = iccl_socket_process();
    memcpy(client->server, target->server, sizeof client->server);
    infinicclResult_t result = join(client, target, timeout);
    if (result == infinicclSuccess)
        *boot = &client->boot;
    else
        close_client(&client->boot);
    return result;
}
