/*
 * Small messages between the ranks of a world that belong to no communicator, so that none's
 * failure stops them. They go over TCP, in order, and are lost if their connection does not open.
 */
#ifndef ICCL_NATIVE_MAILBOX_H
#define ICCL_NATIVE_MAILBOX_H

#include "backends/native/net/net.h"
#include "backends/native/net/transport.h"

#define ICCL_MAILBOX_MESSAGE_MAX (16 * ICCL_KIB)

struct iccl_mailbox {
    struct iccl_network *network;
    struct iccl_tcp_endpoint *const *connections; /* by world rank */
    uint64_t world;                               /* the id of its first team */
    int rank, size;
    /* Runs under the lock, on any thread. An empty message says that `source` has no mailbox. */
    void (*receive)(struct iccl_mailbox *mailbox, int source, struct iccl_blob message);

    struct iccl_mailbox *next;
};

enum iccl_reach {
    ICCL_REACH_PENDING, /* what was sent has arrived, or still may */
    ICCL_REACH_BROKEN,
    ICCL_REACH_DEAD
};

/* The caller fills in all but `next`. It returns the network's lock. Both take that themselves. */
pthread_mutex_t *iccl_mailbox_open(struct iccl_mailbox *mailbox);
void iccl_mailbox_close(struct iccl_mailbox *mailbox);

/* The rest is used under the lock. */

/* Sends a copy of the two parts as one message. */
void iccl_mailbox_send(struct iccl_mailbox *mailbox, int rank, struct iccl_blob head,
                       struct iccl_blob rest);
enum iccl_reach iccl_mailbox_reach(const struct iccl_mailbox *mailbox, int rank);
/* Stops dialling a rank, and will not wait for it at the end. Returns whether it is connected.
 */
bool iccl_mailbox_give_up(struct iccl_mailbox *mailbox, int rank);

/* For the network: takes a message that is for no channel. */
void iccl_mailboxes_receive(struct iccl_network *network, struct iccl_endpoint *from,
                            const struct iccl_wire_header *header, const void *body);

#endif
