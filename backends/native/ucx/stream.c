#include "backends/native/ucx/stream.h"

#include <stdlib.h>
#include <string.h>

#include "common/trace/meter.h"
#include "common/util/clock.h"

/* A writer stays within this of its reader, which bounds what the reader has to hold. */
#define WINDOW (4 * ICCL_WIRE_FRAGMENT_BYTES)
#define FRAGMENT_OVERHEAD 256

/* Compression works in smaller pieces, so that one is on its way while the next is encoded. */
#define CODED_PIECE (256 * ICCL_KIB)

/* One segment of UCX's TCP. It would put a larger fragment together in memory from malloc. */
#define EAGER_FRAGMENT_BYTES (64 * ICCL_KIB)

_Static_assert(ICCL_PARCEL_BYTES <= ICCL_WIRE_FRAGMENT_BYTES, "a parcel is one fragment");

struct iccl_arrival {
    struct iccl_arrival *next;
    struct iccl_wire_header header;
    const char *body; /* NULL while it is with the sender */
    size_t body_bytes;
    void *held;       /* UCX's: the body, or the descriptor with which to fetch it */
    char *landing;    /* where the fetch puts it */
    char *buffers[2]; /* spare ones: for the body, and for what it decodes to */
    uint64_t since;   /* when the fetch of a probe began */
    ucs_status_ptr_t request;
    bool is_spare;
    _Alignas(16) char bytes[];
};

/* malloc alone would hand such blocks back to the kernel, and fault them in for each message. */
static void *take_spare(void **list, size_t bytes)
{
    void *block = *list;
    if (!block)
        return malloc(bytes);
    *list = *(void **)block;
    return block;
}

static void keep_spare(void **list, void *block)
{
    *(void **)block = *list;
    *list = block;
}

static char *take_buffer(struct iccl_worker *worker)
{
    return take_spare(&worker->spare_buffers, ICCL_WIRE_FRAGMENT_BYTES);
}

static void give_back(struct iccl_worker *worker, char **buffer)
{
    if (*buffer)
        keep_spare(&worker->spare_buffers, *buffer);
    *buffer = NULL;
}

/* Returns whether a fragment has landed. */
static bool land(struct iccl_outbound *out, struct iccl_step *step)
{
    uint64_t before = out->landed;
    for (; out->landed < out->sent; out->landed++) {
        struct iccl_flight *flight = &out->flights[out->landed % ICCL_FLIGHTS];
        ucs_status_t status = iccl_ucx_test(&flight->request);
        if (status == UCS_OK && out->landed >= out->refused_from && step->count > ICCL_EAGER_BYTES)
            status = UCS_ERR_REJECTED;
        if (status != UCS_OK) {
            /* The send then never ends, and the stall is traced to this peer. */
            if (status != UCS_INPROGRESS) {
                out->peer->trouble = status;
                flight->request = UCS_STATUS_PTR(status);
            }
            break;
        }
        give_back(out->peer->channel->worker, &flight->frame);
        step->done += flight->bytes;
        step->ended = flight->header.last;
    }
    return out->landed != before;
}

/* Puts a frame in the body's place, if there is one. */
static void compress(const struct iccl_channel *channel, struct iccl_flight *flight,
                     const struct iccl_step *step, struct iccl_blob *body)
{
    struct iccl_coder *coder = channel->setup.coder;
    struct iccl_blob frame = {0};
    if (step->parcel) {
        frame = (struct iccl_blob){step->parcel->frame, step->parcel->bytes};
    } else if ((flight->frame = take_buffer(channel->worker))) {
        size_t piece = iccl_min(body->bytes, CODED_PIECE);
        frame = (struct iccl_blob){
            flight->frame, iccl_coder_encode(coder, step, body->data, piece, flight->frame)};
        flight->bytes = frame.bytes ? piece : body->bytes;
    }
    if (!frame.bytes) {
        flight->header.probe = iccl_coder_probe(coder, body->bytes);
        return;
    }
    flight->header.bytes = (uint32_t)flight->bytes;
    flight->header.element = step->element;
    *body = frame;
}

static bool stream_send(struct iccl_link *link, struct iccl_step *step,
                        const struct iccl_signature *signature)
{
    struct iccl_outbound *out = (struct iccl_outbound *)link;
    bool eager = out->lane == ICCL_LANE_P2P && step->count <= ICCL_EAGER_BYTES;
    bool flying = out->landed < out->sent;
    struct iccl_connection *connection = iccl_peer_connection(out->peer);
    if (!flying && !iccl_connection_is_ready(connection))
        return false;
    if ((flying && step->posted == step->count) || out->sent - out->landed == ICCL_FLIGHTS ||
        (!eager && out->spent - out->credit >= WINDOW))
        return land(out, step);

    struct iccl_flight *flight = &out->flights[out->sent % ICCL_FLIGHTS];
    eager |= step->eager;
    flight->bytes = iccl_min(step->count - step->posted,
                             eager ? EAGER_FRAGMENT_BYTES : ICCL_WIRE_FRAGMENT_BYTES);
    flight->header = (struct iccl_wire_header){
        .type = ICCL_WIRE_DATA, .lane = out->lane, .number = out->sent++, .signature = *signature};
    struct iccl_blob body = {step->from + step->posted, flight->bytes};
    if (step->coded || step->parcel)
        compress(out->peer->channel, flight, step, &body);
    step->posted += flight->bytes;
    flight->header.last = step->posted == step->count;
    /* Only a fetch from the sender shows the receiver how long the bytes take. */
    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                 .flags = eager                  ? UCP_AM_SEND_FLAG_EAGER
                                          : flight->header.probe ? UCP_AM_SEND_FLAG_RNDV
                                                                 : 0};
    iccl_peer_address(out->peer, &flight->header);
    flight->request =
        iccl_connection_send(connection, &flight->header, body.data, body.bytes, &param);
    connection->has_small_sends |= eager;
    out->peer->channel->has_small_sends |= eager;
    iccl_meter_wire(body.bytes);
    out->spent += body.bytes + FRAGMENT_OVERHEAD;
    land(out, step);
    return true;
}

static int stream_laggard(struct iccl_link *link)
{
    return ((struct iccl_outbound *)link)->peer->rank;
}

ucs_status_t iccl_stream_accept(struct iccl_inbound *in, const struct iccl_wire_header *header,
                                void *body, size_t bytes, uint64_t attributes)
{
    bool remote = attributes & UCP_AM_RECV_ATTR_FLAG_RNDV;
    if (remote && in->peer->left)
        return UCS_ERR_REJECTED;
    /* Small ones are copied: there may be any number of them, and UCX's buffers are large. */
    bool hold = remote || (attributes & UCP_AM_RECV_ATTR_FLAG_DATA && bytes > ICCL_EAGER_BYTES);
    bool is_spare = !hold && bytes > ICCL_PIECE_BYTES && bytes <= EAGER_FRAGMENT_BYTES;
    struct iccl_arrival *arrival = is_spare ? take_spare(&in->peer->channel->worker->spare_arrivals,
                                                         sizeof *arrival + EAGER_FRAGMENT_BYTES)
                                            : malloc(sizeof *arrival + (hold ? 0 : bytes));
    if (!arrival) {
        in->peer->trouble = UCS_ERR_NO_MEMORY;
        return remote ? UCS_ERR_NO_MEMORY : UCS_OK;
    }
    *arrival = (struct iccl_arrival){
        .header = *header, .body = arrival->bytes, .body_bytes = bytes, .is_spare = is_spare};
    if (hold) {
        arrival->held = body;
        arrival->body = remote ? NULL : body;
    } else if (bytes) {
        memcpy(arrival->bytes, body, bytes);
    }

    struct iccl_arrival **place =
        in->first && in->last->header.number < header->number ? &in->last->next : &in->first;
    while (*place && (*place)->header.number <= header->number)
        place = &(*place)->next;
    arrival->next = *place;
    *place = arrival;
    if (!arrival->next)
        in->last = arrival;
    return hold ? UCS_INPROGRESS : UCS_OK;
}

static bool stream_peek(struct iccl_link *link)
{
    struct iccl_inbound *in = (struct iccl_inbound *)link;
    if (!in->first || in->first->header.number != in->expected)
        return false;
    const struct iccl_arrival *arrival = in->first;
    size_t decoded = arrival->header.bytes;
    link->head = (struct iccl_fragment){decoded ? NULL : arrival->body,
                                        decoded ? decoded : arrival->body_bytes,
                                        arrival->header.last, arrival->header.signature};
    return true;
}

/* Brings the body from the sender, if it is still there. Returns whether it is here. */
static bool receive(struct iccl_inbound *in, struct iccl_arrival *arrival)
{
    if (arrival->body)
        return true;
    if (arrival->held) {
        ucp_request_param_t param = {0};
        arrival->since = arrival->header.probe ? iccl_now() : 0;
        arrival->request =
            iccl_ucx.ucp_am_recv_data_nbx(in->peer->channel->worker->ucx.worker, arrival->held,
                                          arrival->landing, arrival->body_bytes, &param);
        arrival->held = NULL;
    }
    ucs_status_t status = iccl_ucx_test(&arrival->request);
    if (status != UCS_OK && status != UCS_INPROGRESS) {
        in->peer->trouble = status;
        arrival->request = UCS_STATUS_PTR(status);
    }
    if (status != UCS_OK)
        return false;
    arrival->body = arrival->landing;
    if (arrival->since) {
        struct iccl_wire_header pace = {.type = ICCL_WIRE_PACE,
                                        .bytes = (uint32_t)arrival->body_bytes,
                                        .number = iccl_now() - arrival->since};
        iccl_peer_notify(in->peer, pace, NULL, 0);
    }
    return true;
}

static infinicclResult_t stream_fetch(struct iccl_link *link, char *to)
{
    struct iccl_inbound *in = (struct iccl_inbound *)link;
    struct iccl_worker *worker = in->peer->channel->worker;
    struct iccl_arrival *arrival = in->first;
    bool coded = arrival->header.bytes;
    if (!arrival->body && !arrival->landing) {
        arrival->landing = to && !coded ? to : (arrival->buffers[0] = take_buffer(worker));
        if (!arrival->landing)
            return iccl_fail_memory();
    }
    if (!receive(in, arrival))
        return infinicclSuccess;
    /* A writer that has failed has given its buffer back to its program. */
    ICCL_TRY(iccl_alarm_check(in->peer->channel->alarm));
    if (!coded) {
        link->head.data = arrival->body;
        return infinicclSuccess;
    }
    if (!to && !(to = arrival->buffers[1] = take_buffer(worker)))
        return iccl_fail_memory();
    ICCL_TRY(iccl_coder_decode(in->peer->channel->setup.coder, arrival->header.element,
                               arrival->body, arrival->body_bytes, to, arrival->header.bytes));
    if (link->keep) {
        link->keep->bytes = arrival->body_bytes;
        memcpy(link->keep->frame, arrival->body, arrival->body_bytes);
    }
    link->head.data = to;
    return infinicclSuccess;
}

static void drop_first(struct iccl_inbound *in)
{
    struct iccl_worker *worker = in->peer->channel->worker;
    struct iccl_arrival *arrival = in->first;
    in->first = arrival->next;
    if (arrival->held)
        iccl_ucx.ucp_am_data_release(worker->ucx.worker, arrival->held);
    if (UCS_PTR_IS_PTR(arrival->request))
        iccl_ucx.ucp_request_free(arrival->request);
    give_back(worker, &arrival->buffers[0]);
    give_back(worker, &arrival->buffers[1]);
    if (arrival->is_spare)
        keep_spare(&worker->spare_arrivals, arrival);
    else
        free(arrival);
}

static infinicclResult_t stream_release(struct iccl_link *link)
{
    struct iccl_inbound *in = (struct iccl_inbound *)link;
    in->consumed += in->first->body_bytes + FRAGMENT_OVERHEAD;
    in->expected++;
    drop_first(in);
    if (in->consumed - in->reported < WINDOW / 2)
        return infinicclSuccess;
    in->reported = in->consumed;
    struct iccl_wire_header credit = {
        .type = ICCL_WIRE_CREDIT, .lane = in->lane, .number = in->consumed};
    iccl_peer_notify(in->peer, credit, NULL, 0);
    return infinicclSuccess;
}

void iccl_streams_init(struct iccl_peer *peer)
{
    static const struct iccl_link_ops ops = {stream_send, stream_laggard, stream_peek, stream_fetch,
                                             stream_release};
    for (enum iccl_lane lane = 0; lane < ICCL_WIRE_LANES; lane++) {
        peer->out[lane] = (struct iccl_outbound){
            .link.ops = &ops, .peer = peer, .lane = lane, .refused_from = UINT64_MAX};
        peer->in[lane] = (struct iccl_inbound){.link.ops = &ops, .peer = peer, .lane = lane};
    }
}

void iccl_streams_refuse(struct iccl_peer *peer)
{
    for (enum iccl_lane lane = 0; lane < ICCL_WIRE_LANES; lane++) {
        for (struct iccl_arrival *it = peer->in[lane].first; it; it = it->next) {
            if (it->body || !it->held)
                continue;
            iccl_ucx.ucp_am_data_release(peer->channel->worker->ucx.worker, it->held);
            it->held = NULL;
            it->request = UCS_STATUS_PTR(UCS_ERR_REJECTED);
        }
    }
}

/* Unlike iccl_ucx_test, it leaves an error where a later look finds it. */
static bool is_pending(ucs_status_ptr_t request)
{
    return UCS_PTR_IS_PTR(request) && iccl_ucx.ucp_request_check_status(request) == UCS_INPROGRESS;
}

bool iccl_streams_busy(struct iccl_peer *peer)
{
    bool busy = false;
    for (enum iccl_lane lane = 0; lane < ICCL_WIRE_LANES; lane++) {
        busy |= peer->in[lane].first && is_pending(peer->in[lane].first->request);
        for (int i = 0; i < ICCL_FLIGHTS; i++)
            busy |= is_pending(peer->out[lane].flights[i].request);
    }
    return busy;
}

void iccl_streams_release(struct iccl_peer *peer)
{
    for (enum iccl_lane lane = 0; lane < ICCL_WIRE_LANES; lane++) {
        while (peer->in[lane].first)
            drop_first(&peer->in[lane]);
        for (int i = 0; i < ICCL_FLIGHTS; i++) {
            struct iccl_flight *flight = &peer->out[lane].flights[i];
            if (UCS_PTR_IS_PTR(flight->request))
                iccl_ucx.ucp_request_free(flight->request);
            give_back(peer->channel->worker, &flight->frame);
        }
    }
}
