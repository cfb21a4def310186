/*
 * What TCP and UCX have in common: they carry messages to another process's *endpoint*, and never
 * wait. All of it is used under the network's lock.
 */
#ifndef ICCL_NATIVE_TRANSPORT_H
#define ICCL_NATIVE_TRANSPORT_H

#include "backends/native/net/spares.h"
#include "backends/native/net/wire.h"

enum iccl_transfer_state {
    ICCL_TRANSFER_WAITING, /* nobody has asked for it to move */
    ICCL_TRANSFER_MOVING,
    ICCL_TRANSFER_DONE,
    ICCL_TRANSFER_LOST
};

/* A message on its way out or in. It and its buffers are spares. */
struct iccl_transfer {
    struct iccl_wire_header header;
    enum iccl_transfer_state state;
    bool is_orphan; /* its owner has let go, so it is freed when it ends */
    char *body;
    char *buffers[2]; /* its own, or NULL */
    struct iccl_transport *transport;

    /* The transport's. */
    void *handle, *registration;
    struct iccl_transfer *next_queued;

    /* The owner's. */
    struct iccl_transfer *next;
    size_t step_bytes;
    _Alignas(16) char bytes[];
};

struct iccl_endpoint {
    struct iccl_transport *transport;
};

struct iccl_transport_ops {
    /* `body` stays as it is until the transfer has ended, which it may have on return. */
    void (*send)(struct iccl_endpoint *endpoint, struct iccl_transfer *transfer);
    /* Begins to bring a body that is WAITING to `body`. If it cannot, that stays so. */
    void (*fetch)(struct iccl_transfer *transfer);
    /* For one that has not ended. TCP lets go of the caller's buffer; UCX only if it is WAITING. */
    void (*withdraw)(struct iccl_transfer *transfer);
    /* Turns down a body that has not arrived. UCX can only while it is WAITING. */
    void (*refuse)(struct iccl_transfer *transfer);
};

/*
 * Takes a message. UCX gives no `from`. `body` is valid during the call. If it is NULL the
 * transport still has the bytes, and the result is a WAITING transfer for them, or NULL to turn
 * them down.
 */
typedef struct iccl_transfer *iccl_receiver(struct iccl_transport *transport,
                                            struct iccl_endpoint *from,
                                            const struct iccl_wire_header *header,
                                            const void *body);

struct iccl_transport {
    const struct iccl_transport_ops *ops;
    bool pushes; /* a body sets out unasked, so a late receiver has to hold it */
    struct iccl_spares *spares;
    iccl_receiver *receive;
    void *owner;
};

/* It has room for `bytes`. NULL if memory is short. */
static inline struct iccl_transfer *iccl_transfer_make(struct iccl_transport *transport,
                                                       const struct iccl_wire_header *header,
                                                       size_t bytes)
{
    struct iccl_transfer *transfer = iccl_spare_take(transport->spares, sizeof *transfer + bytes);
    if (transfer)
        *transfer = (struct iccl_transfer){.header = *header, .transport = transport};
    return transfer;
}

/* One that has room for its own body, and is freed once it has been sent. */
static inline struct iccl_transfer *iccl_transfer_make_orphan(const struct iccl_endpoint *to,
                                                              const struct iccl_wire_header *header)
{
    struct iccl_transfer *transfer = iccl_transfer_make(to->transport, header, header->length);
    if (transfer) {
        transfer->body = transfer->bytes;
        transfer->is_orphan = true;
    }
    return transfer;
}

/* For its owner. One that is still moving is left to its transport. */
static inline void iccl_transfer_release(struct iccl_transfer *transfer)
{
    transfer->is_orphan = true;
    if (transfer->state == ICCL_TRANSFER_MOVING)
        return;
    iccl_spare_give_back(transfer->buffers[0]);
    iccl_spare_give_back(transfer->buffers[1]);
    iccl_spare_give_back(transfer);
}

/* For its transport, which must not touch it afterwards. */
static inline void iccl_transfer_end(struct iccl_transfer *transfer, bool done)
{
    transfer->state = done ? ICCL_TRANSFER_DONE : ICCL_TRANSFER_LOST;
    if (transfer->is_orphan)
        iccl_transfer_release(transfer);
}

#endif
