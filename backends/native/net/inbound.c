#include <string.h>

#include "backends/native/net/stream.h"
#include "common/util/clock.h"
#include "devices/cpu/kernels/copy.h"

#define READ_AHEAD 3 /* fragments that UCX reads beside the one at the head */

struct iccl_transfer *iccl_inbound_accept(struct iccl_inbound *in, struct iccl_transport *transport,
                                          const struct iccl_wire_header *header, const void *body)
{
    struct iccl_transfer *transfer =
        iccl_transfer_make(transport, header, body ? header->length : 0);
    if (!transfer) {
        iccl_alarm_raise(in->peer->channel->alarm, infinicclSystemError, "out of memory");
        return NULL;
    }
    if (body) {
        transfer->body = transfer->bytes;
        iccl_copy(transfer->body, body, header->length);
        transfer->state = ICCL_TRANSFER_DONE;
    }
    struct iccl_transfer **place =
        in->first && in->last->header.number < header->number ? &in->last->next : &in->first;
    while (*place && (*place)->header.number <= header->number)
        place = &(*place)->next;
    transfer->next = *place;
    *place = transfer;
    if (!transfer->next)
        in->last = transfer;
    return body ? NULL : transfer;
}

static bool stream_peek(struct iccl_link *link)
{
    struct iccl_inbound *in = (struct iccl_inbound *)link;
    if (!in->first || in->first->header.number != in->expected) {
        if (ICCL_UNLIKELY(in->offered == in->expected + 1)) {
            in->offered = 0;
            in->probe_began = iccl_now();
            iccl_peer_notify(
                in->peer,
                (struct iccl_wire_header){.type = ICCL_WIRE_CLEAR_TO_SEND, .lane = in->lane}, NULL);
        }
        return false;
    }
    const struct iccl_transfer *transfer = in->first;
    const struct iccl_wire_header *header = &transfer->header;
    const bool is_plain =
        transfer->body == transfer->bytes && !header->bytes && !(header->flags & ICCL_WIRE_PROBE);
    link->head = (struct iccl_fragment){is_plain ? transfer->body : NULL,
                                        header->bytes ? header->bytes : header->length,
                                        header->flags & ICCL_WIRE_LAST, header->signature};
    return true;
}

/* Has a body that is WAITING brought to `to`, or if that is NULL to a spare. */
static infinicclResult_t ask_for(struct iccl_transfer *transfer, char *to)
{
    struct iccl_transport *transport = transfer->transport;
    if (!transfer->body && (!to || transfer->header.bytes))
        to = transfer->buffers[0] = iccl_spare_take(transport->spares, transfer->header.length);
    if (!transfer->body && !(transfer->body = to))
        return iccl_fail_memory();
    transport->ops->fetch(transfer);
    return infinicclSuccess;
}

/* The head's message goes on in the fragments that follow it, as does the room at `to`. */
static infinicclResult_t read_ahead(const struct iccl_inbound *in, char *to)
{
    struct iccl_transfer *it = in->first;
    for (size_t i = 1, offset = 0; i <= READ_AHEAD; i++) {
        offset += it->header.bytes ? it->header.bytes : it->header.length;
        if (it->header.flags & (ICCL_WIRE_LAST | ICCL_WIRE_PROBE) || !(it = it->next) ||
            it->header.number != in->expected + i || it->header.flags & ICCL_WIRE_PROBE ||
            (to && offset + it->header.length > in->link.room))
            break;
        if (it->state == ICCL_TRANSFER_WAITING)
            ICCL_TRY(ask_for(it, to ? to + offset : NULL));
    }
    return infinicclSuccess;
}

static infinicclResult_t decode(struct iccl_inbound *in, char *to)
{
    struct iccl_transfer *transfer = in->first;
    const struct iccl_wire_header *header = &transfer->header;
    if (!to &&
        !(to = transfer->buffers[1] = iccl_spare_take(transfer->transport->spares, header->bytes)))
        return iccl_fail_memory();
    ICCL_TRY(iccl_coder_decode(in->peer->channel->setup.coder, header->element, transfer->body,
                               header->length, to, header->bytes));
    if (in->link.keep) {
        in->link.keep->bytes = header->length;
        memcpy(in->link.keep->frame, transfer->body, header->length);
    }
    in->link.head.data = to;
    return infinicclSuccess;
}

static infinicclResult_t stream_fetch(struct iccl_link *link, char *to)
{
    struct iccl_inbound *in = (struct iccl_inbound *)link;
    struct iccl_transfer *transfer = in->first;
    const bool is_probe = transfer->header.flags & ICCL_WIRE_PROBE;
    const bool pushes = transfer->transport->pushes;
    if (transfer->state == ICCL_TRANSFER_WAITING) {
        if (is_probe && !pushes)
            in->probe_began = iccl_now();
        ICCL_TRY(ask_for(transfer, to));
    }
    if (!pushes)
        ICCL_TRY(read_ahead(in, to));
    if (transfer->state != ICCL_TRANSFER_DONE)
        return infinicclSuccess;
    if (ICCL_UNLIKELY(is_probe))
        iccl_peer_reply(in->peer,
                        (struct iccl_wire_header){.type = ICCL_WIRE_PACE,
                                                  .bytes = transfer->header.length,
                                                  .number = iccl_now() - in->probe_began});
    /* A writer that has failed has given its buffer back to its program. */
    ICCL_TRY(iccl_alarm_check(in->peer->channel->alarm));
    if (transfer->header.bytes)
        return decode(in, to);
    link->head.data = transfer->body;
    return infinicclSuccess;
}

/* Whether the writer may be about to wait for credit. What we send it carries some in any case. */
static bool owes_credit(const struct iccl_inbound *in, const struct iccl_transfer *transfer)
{
    const size_t unreported = in->consumed - in->reported;
    if (transfer->transport->pushes && transfer->header.flags & ICCL_WIRE_LAST)
        return unreported >= iccl_narrow_window(in->lane) / 2;
    return transfer->header.flags & ICCL_WIRE_WANTS_CREDIT || unreported >= ICCL_WINDOW / 4;
}

static infinicclResult_t stream_release(struct iccl_link *link)
{
    struct iccl_inbound *in = (struct iccl_inbound *)link;
    struct iccl_transfer *transfer = in->first;
    in->consumed += transfer->header.length + ICCL_FRAGMENT_OVERHEAD;
    if (owes_credit(in, transfer))
        iccl_peer_reply(in->peer,
                        (struct iccl_wire_header){.type = ICCL_WIRE_CREDIT, .lane = in->lane});
    in->expected++;
    in->first = transfer->next;
    iccl_transfer_release(transfer);
    return infinicclSuccess;
}

void iccl_inbound_init(struct iccl_peer *peer, enum iccl_lane lane)
{
    static const struct iccl_link_ops ops = {
        .peek = stream_peek, .fetch = stream_fetch, .release = stream_release};
    peer->in[lane] = (struct iccl_inbound){.link.ops = &ops, .peer = peer, .lane = lane};
}

void iccl_inbound_refuse(struct iccl_inbound *in, bool even_pushed)
{
    for (struct iccl_transfer *it = in->first; it; it = it->next)
        if ((it->state == ICCL_TRANSFER_WAITING || it->state == ICCL_TRANSFER_MOVING) &&
            (even_pushed || !it->transport->pushes))
            it->transport->ops->refuse(it);
}
