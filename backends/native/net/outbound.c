#include "backends/native/net/stream.h"
#include "common/trace/meter.h"

#define FLIGHTS 8 /* fragments that one link has with its transport at a time */
/* On TCP, one that is to be reduced is still in the receiver's cache by then. */
#define PUSHED_FRAGMENT_BYTES (256 * ICCL_KIB)
/* One that goes straight to its place takes fewer system calls. */
#define PLACED_FRAGMENT_BYTES ICCL_MIB
/* On UCX a message has several, so that one is read while another is reduced. */
#define FETCHED_FRAGMENTS 4
#define LEAST_FETCHED_BYTES (128 * ICCL_KIB)
/* Compression works in smaller pieces, so that one is on its way while the next is encoded. */
#define CODED_PIECE (256 * ICCL_KIB)

/* A message up to here is left to the kernel, which all but always sends it at once. */
#define UNWATCHED_BYTES (64 * ICCL_KIB)

_Static_assert(ICCL_PARCEL_BYTES <= ICCL_WIRE_FRAGMENT_BYTES, "a parcel is one fragment");

/* Returns whether a fragment has landed. One that is lost never does, and the stall is traced. */
static bool land(struct iccl_outbound *out, struct iccl_step *step)
{
    const uint64_t before = out->landed;
    for (struct iccl_transfer *it; (it = out->first) && it->state == ICCL_TRANSFER_DONE;) {
        /* UCX reports a refusal as if it were a receipt. */
        if (out->landed >= out->refused_from && step->count > ICCL_EAGER_BYTES)
            break;
        step->done += it->step_bytes;
        step->ended = it->header.flags & ICCL_WIRE_LAST;
        if (step->ended && step->count > UNWATCHED_BYTES && it->transport->pushes) {
            out->unsent_until = out->peer->connection->total_written;
            out->peer->channel->has_unsent |= out->lane == ICCL_LANE_PAIR;
        }
        out->first = it->next;
        out->landed++;
        iccl_transfer_release(it);
    }
    return out->landed != before;
}

/* Puts a frame in the body's place, if there is one. */
static void compress(struct iccl_coder *coder, struct iccl_transfer *transfer,
                     const struct iccl_step *step)
{
    struct iccl_wire_header *header = &transfer->header;
    size_t bytes = iccl_min(header->length, CODED_PIECE), length = 0;
    char *frame;
    if (step->parcel) {
        struct iccl_parcel *parcel = step->parcel + step->posted / ICCL_PARCEL_BYTES;
        bytes = iccl_min(step->count - step->posted,
                         ICCL_PARCEL_BYTES - step->posted % ICCL_PARCEL_BYTES);
        header->length = transfer->step_bytes = iccl_min(header->length, bytes);
        frame = parcel->frame;
        length = parcel->bytes;
    } else {
        frame = transfer->buffers[0] = iccl_spare_take(transfer->transport->spares, bytes);
        length = frame ? iccl_coder_encode(coder, step, transfer->body, bytes, frame) : 0;
    }
    if (!length) {
        /* It is in the cache, and the next fragment that arrives should have it. */
        iccl_spare_give_back(transfer->buffers[0]);
        transfer->buffers[0] = NULL;
        header->flags = iccl_coder_probe(coder, header->length) ? ICCL_WIRE_PROBE : 0;
        return;
    }
    header->bytes = transfer->step_bytes = bytes;
    header->length = length;
    header->element = step->element;
    transfer->body = frame;
}

/* How long the step's next fragment may be; 0 if the window is closed. */
static size_t allowance(const struct iccl_outbound *out, const struct iccl_step *step)
{
    const size_t unconsumed = out->spent - out->credit, narrow = iccl_narrow_window(out->lane);
    if (out->lane == ICCL_LANE_P2P && step->count <= ICCL_EAGER_BYTES)
        return ICCL_EAGER_BYTES;
    if (unconsumed >= ICCL_WINDOW)
        return 0;
    if (!out->peer->carrier->transport->pushes) {
        size_t share = iccl_round_up(step->count / FETCHED_FRAGMENTS, LEAST_FETCHED_BYTES);
        return iccl_min(iccl_max(share, LEAST_FETCHED_BYTES), ICCL_WIRE_FRAGMENT_BYTES);
    }
    const size_t fragment =
        step->may_cma && !step->coded ? PLACED_FRAGMENT_BYTES : PUSHED_FRAGMENT_BYTES;
    if (step->posted && (step->count <= narrow / 2 || out->credit > out->message_start))
        return fragment;
    return unconsumed < narrow ? iccl_min(narrow / 2, fragment) : 0;
}

static bool post(struct iccl_outbound *out, struct iccl_step *step,
                 const struct iccl_signature *signature, size_t most)
{
    struct iccl_peer *peer = out->peer;
    const struct iccl_wire_header header = {.type = ICCL_WIRE_DATA,
                                            .lane = out->lane,
                                            .length = iccl_min(step->count - step->posted, most),
                                            .number = out->sent,
                                            .signature = *signature};
    struct iccl_transfer *transfer = iccl_transfer_make(peer->carrier->transport, &header, 0);
    if (!transfer) {
        iccl_alarm_raise(peer->channel->alarm, infinicclSystemError, "out of memory");
        return false;
    }
    transfer->body = (char *)step->from + step->posted;
    transfer->step_bytes = header.length;
    if (step->coded || step->parcel)
        compress(peer->channel->setup.coder, transfer, step);
    if (!step->posted && transfer->transport->pushes &&
        step->count > iccl_narrow_window(out->lane) / 2)
        transfer->header.flags |= ICCL_WIRE_WANTS_CREDIT;
    if (!step->posted)
        out->message_start = out->spent;
    step->posted += transfer->step_bytes;
    transfer->header.flags |= step->posted == step->count ? ICCL_WIRE_LAST : 0;
    *(out->first ? &out->last->next : &out->first) = transfer;
    out->last = transfer;
    out->sent++;
    out->spent += transfer->header.length + ICCL_FRAGMENT_OVERHEAD;
    iccl_meter_wire(transfer->header.length);
    if (ICCL_UNLIKELY(transfer->header.flags & ICCL_WIRE_PROBE) && transfer->transport->pushes) {
        out->held = transfer;
        out->is_cleared = false;
        iccl_peer_notify(peer,
                         (struct iccl_wire_header){.type = ICCL_WIRE_READY_TO_SEND,
                                                   .lane = out->lane,
                                                   .number = header.number},
                         NULL);
    } else {
        iccl_peer_send(peer, peer->carrier, transfer);
    }
    return true;
}

static bool stream_send(struct iccl_link *link, struct iccl_step *step,
                        const struct iccl_signature *signature)
{
    struct iccl_outbound *out = (struct iccl_outbound *)link;
    if (ICCL_UNLIKELY(!out->peer->is_ready) && !iccl_peer_prepare(out->peer))
        return false;
    bool moved = false;
    if (ICCL_UNLIKELY(out->held)) {
        if ((moved = out->is_cleared)) {
            iccl_peer_send(out->peer, out->peer->carrier, out->held);
            out->held = NULL;
        }
    } else if (!out->first || (step->posted < step->count && out->sent - out->landed < FLIGHTS)) {
        const size_t most = allowance(out, step);
        moved = most && post(out, step, signature, most);
    }
    return land(out, step) || moved;
}

static bool has_unsent(struct iccl_outbound *out)
{
    if (out->unsent_until && iccl_tcp_has_transmitted(out->peer->connection, out->unsent_until))
        out->unsent_until = 0;
    return out->unsent_until;
}

int iccl_net_find_unsent(struct iccl_net *net, const struct iccl_call *call)
{
    struct iccl_channel *channel = iccl_channel_of(net);
    if (!iccl_kind_is_collective(call->kind)) {
        struct iccl_peer *peer = call->kind == ICCL_SEND ? channel->by_rank[call->root] : NULL;
        return peer && has_unsent(&peer->out[ICCL_LANE_P2P]) ? peer->rank : -1;
    }
    for (struct iccl_peer *peer = channel->peers; channel->has_unsent && peer; peer = peer->next)
        if (has_unsent(&peer->out[ICCL_LANE_PAIR]))
            return peer->rank;
    channel->has_unsent = false;
    return -1;
}

static int stream_laggard(struct iccl_link *link)
{
    return ((struct iccl_outbound *)link)->peer->rank;
}

void iccl_outbound_init(struct iccl_peer *peer, enum iccl_lane lane)
{
    static const struct iccl_link_ops ops = {.send = stream_send, .laggard = stream_laggard};
    peer->out[lane] = (struct iccl_outbound){
        .link.ops = &ops, .peer = peer, .lane = lane, .refused_from = UINT64_MAX};
}

void iccl_outbound_withdraw(struct iccl_outbound *out)
{
    for (struct iccl_transfer *it = out->first; it; it = it->next)
        if (it->state == ICCL_TRANSFER_MOVING)
            it->transport->ops->withdraw(it);
}
