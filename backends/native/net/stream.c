/* A lane to or from a rank on another node, as a link. */
#include <stdlib.h>
#include <string.h>

#include "backends/native/net/peer.h"
#include "lib/trace/meter.h"

/* A writer stays within this of its reader, which bounds what the reader has to hold. */
#define WINDOW (8 * ICCL_WIRE_FRAGMENT_BYTES)
#define FRAGMENT_OVERHEAD 256

struct iccl_arrival {
    struct iccl_arrival *next;
    uint64_t number;
    struct iccl_fragment fragment;
    void *held;    /* UCX's: the bytes, or the descriptor with which to fetch them */
    char *buffer;  /* a spare buffer that they are fetched to */
    char *landing; /* where the fetch puts them, once it has begun */
    ucs_status_ptr_t request;
    char bytes[];
};

/* Returns whether a fragment has landed. */
static bool land(struct iccl_outbound *out, struct iccl_step *step)
{
    uint64_t before = out->landed;
    for (; out->landed < out->sent; out->landed++) {
        struct iccl_flight *flight = &out->flights[out->landed % ICCL_FLIGHTS];
        ucs_status_t status = iccl_ucx_test(&flight->request);
        if (status != UCS_OK) {
            /* The send then never ends, and the stall is traced to this peer. */
            if (status != UCS_INPROGRESS) {
                out->peer->trouble = status;
                flight->request = UCS_STATUS_PTR(status);
            }
            break;
        }
        step->done += flight->bytes;
        step->ended = flight->header.last;
    }
    return out->landed != before;
}

static bool stream_send(struct iccl_link *link, struct iccl_step *step,
                        const struct iccl_mark *mark)
{
    struct iccl_outbound *out = (struct iccl_outbound *)link;
    bool eager = out->lane == ICCL_LANE_POINT && step->count <= ICCL_EAGER_BYTES;
    bool flying = out->landed < out->sent;
    if ((flying && step->posted == step->count) || out->sent - out->landed == ICCL_FLIGHTS ||
        (!eager && out->spent - out->credit >= WINDOW))
        return land(out, step);

    struct iccl_flight *flight = &out->flights[out->sent % ICCL_FLIGHTS];
    flight->bytes = iccl_min(step->count - step->posted, ICCL_WIRE_FRAGMENT_BYTES);
    flight->header = (struct iccl_wire_header){.type = ICCL_WIRE_DATA,
                                               .lane = out->lane,
                                               .last = step->posted + flight->bytes == step->count,
                                               .number = out->sent++,
                                               .mark = *mark};
    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                 .flags = eager ? UCP_AM_SEND_FLAG_EAGER : 0};
    flight->request = iccl_peer_send(out->peer, &flight->header, step->from + step->posted,
                                     flight->bytes, &param);
    iccl_meter_wire(flight->bytes);
    step->posted += flight->bytes;
    out->spent += flight->bytes + FRAGMENT_OVERHEAD;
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
    /* Small ones are copied: there may be any number of them, and UCX's buffers are large. */
    bool hold = remote || (attributes & UCP_AM_RECV_ATTR_FLAG_DATA && bytes > ICCL_EAGER_BYTES);
    struct iccl_arrival *arrival = malloc(sizeof *arrival + (hold ? 0 : bytes));
    if (!arrival) {
        in->peer->trouble = UCS_ERR_NO_MEMORY;
        return UCS_OK;
    }
    *arrival = (struct iccl_arrival){
        .number = header->number, .fragment = {arrival->bytes, bytes, header->last, header->mark}};
    if (hold) {
        arrival->held = body;
        arrival->fragment.data = remote ? NULL : body;
    } else if (bytes) {
        memcpy(arrival->bytes, body, bytes);
    }

    struct iccl_arrival **place =
        in->first && in->last->number < header->number ? &in->last->next : &in->first;
    while (*place && (*place)->number <= header->number)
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
    if (!in->first || in->first->number != in->expected)
        return false;
    link->head = in->first->fragment;
    return true;
}

static char *take_buffer(struct iccl_network *network)
{
    void *buffer = network->spare_buffers;
    if (!buffer)
        return malloc(ICCL_WIRE_FRAGMENT_BYTES);
    network->spare_buffers = *(void **)buffer;
    return buffer;
}

static infinicclResult_t stream_fetch(struct iccl_link *link, char *to)
{
    struct iccl_inbound *in = (struct iccl_inbound *)link;
    struct iccl_network *network = in->peer->network;
    struct iccl_arrival *arrival = in->first;
    if (!arrival->landing) {
        if (!to && !(to = arrival->buffer = take_buffer(network)))
            return iccl_fail_memory();
        ucp_request_param_t param = {0};
        arrival->request = iccl_ucx.ucp_am_recv_data_nbx(network->ucx.worker, arrival->held, to,
                                                         arrival->fragment.bytes, &param);
        arrival->landing = to;
        arrival->held = NULL;
    }
    ucs_status_t status = iccl_ucx_test(&arrival->request);
    if (status == UCS_OK) {
        /* A writer that has failed has given its buffer back to its program. */
        ICCL_TRY(iccl_alarm_check(network->setup.alarm));
        link->head.data = arrival->landing;
    } else if (status != UCS_INPROGRESS) {
        in->peer->trouble = status;
        arrival->request = UCS_STATUS_PTR(status);
    }
    return infinicclSuccess;
}

static void drop_first(struct iccl_inbound *in)
{
    struct iccl_network *network = in->peer->network;
    struct iccl_arrival *arrival = in->first;
    in->first = arrival->next;
    if (arrival->held)
        iccl_ucx.ucp_am_data_release(network->ucx.worker, arrival->held);
    if (UCS_PTR_IS_PTR(arrival->request))
        iccl_ucx.ucp_request_free(arrival->request);
    if (arrival->buffer) {
        *(void **)arrival->buffer = network->spare_buffers;
        network->spare_buffers = arrival->buffer;
    }
    free(arrival);
}

static infinicclResult_t stream_release(struct iccl_link *link)
{
    struct iccl_inbound *in = (struct iccl_inbound *)link;
    in->consumed += in->first->fragment.bytes + FRAGMENT_OVERHEAD;
    in->expected++;
    drop_first(in);
    if (in->consumed - in->reported < WINDOW / 2)
        return infinicclSuccess;
    in->reported = in->consumed;
    struct iccl_wire_header credit = {
        .type = ICCL_WIRE_CREDIT, .lane = in->lane, .number = in->consumed};
    iccl_peer_tell(in->peer, credit, NULL, 0);
    return infinicclSuccess;
}

void iccl_stream_init(struct iccl_peer *peer, enum iccl_lane lane)
{
    static const struct iccl_link_ops ops = {stream_send, stream_laggard, stream_peek, stream_fetch,
                                             stream_release};
    peer->out[lane] = (struct iccl_outbound){.link.ops = &ops, .peer = peer, .lane = lane};
    peer->in[lane] = (struct iccl_inbound){.link.ops = &ops, .peer = peer, .lane = lane};
}

bool iccl_stream_busy(struct iccl_peer *peer, enum iccl_lane lane)
{
    bool busy =
        peer->in[lane].first && iccl_ucx_test(&peer->in[lane].first->request) == UCS_INPROGRESS;
    for (int i = 0; i < ICCL_FLIGHTS; i++)
        busy |= iccl_ucx_test(&peer->out[lane].flights[i].request) == UCS_INPROGRESS;
    return busy;
}

void iccl_stream_release(struct iccl_peer *peer, enum iccl_lane lane)
{
    while (peer->in[lane].first)
        drop_first(&peer->in[lane]);
    for (int i = 0; i < ICCL_FLIGHTS; i++)
        if (UCS_PTR_IS_PTR(peer->out[lane].flights[i].request))
            iccl_ucx.ucp_request_free(peer->out[lane].flights[i].request);
}
