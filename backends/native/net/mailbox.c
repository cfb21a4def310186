#include "backends/native/net/mailbox.h"

#include <string.h>

#include "backends/native/net/state.h"
#include "backends/native/tcp/dial.h"
#include "common/util/text.h"

/* Ranks may be threads of one process. */
static uint64_t key_of(const struct iccl_mailbox *mailbox, int rank)
{
    return iccl_hash(mailbox->world, &rank, sizeof rank);
}

pthread_mutex_t *iccl_mailbox_open(struct iccl_mailbox *mailbox)
{
    struct iccl_network *network = mailbox->network;
    pthread_mutex_lock(&network->lock);
    mailbox->next = network->mailboxes;
    network->mailboxes = mailbox;
    pthread_mutex_unlock(&network->lock);
    return &network->lock;
}

void iccl_mailbox_close(struct iccl_mailbox *mailbox)
{
    struct iccl_network *network = mailbox->network;
    pthread_mutex_lock(&network->lock);
    struct iccl_mailbox **link = &network->mailboxes;
    while (*link != mailbox)
        link = &(*link)->next;
    *link = mailbox->next;
    pthread_mutex_unlock(&network->lock);
}

void iccl_mailbox_send(struct iccl_mailbox *mailbox, int rank, struct iccl_blob head,
                       struct iccl_blob rest)
{
    struct iccl_tcp_endpoint *connection = mailbox->connections[rank];
    const struct iccl_wire_header header = {.key = key_of(mailbox, rank),
                                            .source = mailbox->rank,
                                            .type = ICCL_WIRE_MAILBOX,
                                            .length = head.bytes + rest.bytes,
                                            .bytes = rank,
                                            .number = key_of(mailbox, mailbox->rank)};
    iccl_tcp_connect(connection);
    struct iccl_transfer *transfer = iccl_transfer_make_orphan(&connection->endpoint, &header);
    if (!transfer)
        return;
    memcpy(transfer->body, head.data, head.bytes);
    if (rest.bytes)
        memcpy(transfer->body + head.bytes, rest.data, rest.bytes);
    transfer->transport->ops->send(&connection->endpoint, transfer);
}

enum iccl_reach iccl_mailbox_reach(const struct iccl_mailbox *mailbox, int rank)
{
    const struct iccl_tcp_endpoint *connection = mailbox->connections[rank];
    if (connection->state != ICCL_TCP_CLOSED)
        return connection->state == ICCL_TCP_IDLE ? ICCL_REACH_BROKEN : ICCL_REACH_PENDING;
    return connection->culprit == ICCL_CULPRIT_PEER ? ICCL_REACH_DEAD : ICCL_REACH_BROKEN;
}

bool iccl_mailbox_give_up(struct iccl_mailbox *mailbox, int rank)
{
    struct iccl_tcp_endpoint *connection = mailbox->connections[rank];
    /* Past that point its peer takes the connection for open, and its end for our death. */
    if (connection->dial && !iccl_tcp_dial_is_committed(connection->dial))
        iccl_tcp_dial_stop(connection);
    connection->is_given_up = mailbox->network->has_failures = true;
    return connection->state == ICCL_TCP_OPEN;
}

void iccl_mailboxes_receive(struct iccl_network *network, struct iccl_endpoint *from,
                            const struct iccl_wire_header *header, const void *body)
{
    struct iccl_mailbox *mailbox = network->mailboxes;
    while (mailbox && key_of(mailbox, mailbox->rank) != header->key)
        mailbox = mailbox->next;
    if (mailbox && header->source >= 0 && header->source < mailbox->size &&
        mailbox->connections[header->source]) {
        mailbox->receive(mailbox, header->source, (struct iccl_blob){body, header->length});
    } else if (!mailbox && header->length) {
        const struct iccl_wire_header closed = {header->number, (int32_t)header->bytes,
                                                .type = ICCL_WIRE_MAILBOX};
        struct iccl_transfer *transfer = iccl_transfer_make_orphan(from, &closed);
        if (transfer)
            from->transport->ops->send(from, transfer);
    }
}
