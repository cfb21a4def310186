/*
 * The TCP transport, through real sockets. The first byte picks what the rest is: a peer's address,
 * what a stranger sends to the listener, or what a peer sends on an open connection.
 */
#include <string.h>
#include <unistd.h>

#include "backends/native/tcp/connection.h"
#include "backends/native/tcp/handshake.h"
#include "backends/native/tcp/tcp.h"
#include "common/util/text.h"
#include "pmix/socket.h"
#include "tests/fuzz/fuzz.h"

enum { ADDRESS, STRANGER, STREAM, PARSERS };
enum { ID = 77, PEER = 78, LARGE = 20000, FILLER = 40000 };
#define HEADER_BYTES sizeof(struct iccl_wire_header)

static const uint8_t secret[ICCL_PROOF_BYTES] = "the job's secret";
static struct iccl_spares spares;
static struct iccl_tcp tcp;

/* What was sent on the connection, and how much of it the transport has handed on. */
static char stream[FUZZ_INPUT_MAX + FILLER], landing[ICCL_WIRE_FRAGMENT_BYTES];
static size_t stream_bytes, delivered;
static struct iccl_transfer *large;
static const char *large_source;

static void check_large(void)
{
    if (!large || large->state < ICCL_TRANSFER_DONE)
        return;
    const size_t length = large->header.length;
    FUZZ_REQUIRE((large->state == ICCL_TRANSFER_DONE) ==
                 (large_source + length <= stream + stream_bytes));
    FUZZ_REQUIRE(large->state != ICCL_TRANSFER_DONE || !memcmp(large->body, large_source, length));
    iccl_transfer_release(large);
    large = NULL;
}

/* A large message's lane says what becomes of it: turned down, left to wait, or else fetched. */
static struct iccl_transfer *receive(struct iccl_transport *transport, struct iccl_endpoint *from,
                                     const struct iccl_wire_header *header, const void *body)
{
    check_large();
    FUZZ_REQUIRE(from && !large && delivered + HEADER_BYTES <= stream_bytes);
    FUZZ_REQUIRE(!memcmp(header, stream + delivered, HEADER_BYTES));
    const char *source = stream + delivered + HEADER_BYTES;
    delivered += HEADER_BYTES + header->length;
    FUZZ_REQUIRE(!body || (delivered <= stream_bytes && !memcmp(body, source, header->length)));
    if (body || header->lane == 1)
        return NULL;
    large_source = source;
    return large = iccl_transfer_make(transport, header, 0);
}

static void set_up(void)
{
    struct iccl_settings settings;
    iccl_settings_default(&settings);
    tcp.transport = (struct iccl_transport){.spares = &spares, .receive = receive};
    FUZZ_REQUIRE(iccl_tcp_open(&tcp, &settings, "n1", true) == infinicclSuccess);
    tcp.address->id = ID;
    memcpy(tcp.address->secret, secret, sizeof secret);
}

static void turn(void)
{
    iccl_tcp_progress(&tcp, true);
    if (large && large->state == ICCL_TRANSFER_WAITING && large->header.lane != 2) {
        large->body = landing;
        iccl_tcp_ops.fetch(large);
    }
    check_large();
}

/* Where the messages that a reader has to hand on end. A large one is due with its header. */
static size_t end_of_messages(bool *is_damaged)
{
    size_t at = 0;
    for (struct iccl_wire_header header; at + HEADER_BYTES <= stream_bytes;) {
        memcpy(&header, stream + at, HEADER_BYTES);
        const size_t end = at + HEADER_BYTES + header.length;
        if ((*is_damaged = header.length > ICCL_WIRE_FRAGMENT_BYTES) ||
            (end > stream_bytes && header.length <= 16 * ICCL_KIB))
            break;
        at = end;
    }
    return at;
}

/* A large body does not fit an input, so other bytes are put in after a header that wants them. */
static void expand(const uint8_t *data, size_t size)
{
    size_t filler = FILLER;
    stream_bytes = 0;
    for (struct iccl_wire_header header; size >= HEADER_BYTES;) {
        memcpy(&header, data, HEADER_BYTES);
        const size_t made = header.length > FUZZ_INPUT_MAX ? iccl_min(header.length, filler) : 0;
        const size_t taken = made ? HEADER_BYTES : iccl_min(HEADER_BYTES + header.length, size);
        memcpy(stream + stream_bytes, data, taken);
        for (size_t i = 0; i < made; i += 251)
            stream[stream_bytes + taken + i] = (char)(i + size);
        stream_bytes += taken + made;
        filler -= made;
        data += taken;
        size -= taken;
    }
    memcpy(stream + stream_bytes, data, size);
    stream_bytes += size;
}

static void check_stream(const uint8_t *data, size_t size)
{
    int ends[2];
    FUZZ_REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    struct iccl_tcp_endpoint *endpoint = iccl_tcp_endpoint_get(&tcp, PEER);
    iccl_tcp_connection_open(endpoint,
                             &(struct iccl_tcp_watch){.fd = iccl_socket_duplicate(ends[0])});
    close(ends[0]);
    expand(data, size);
    /* In pieces that end anywhere. */
    size_t piece = iccl_hash(0, data, size) % 97;
    for (size_t done = 0; done < stream_bytes; piece = 5 * piece + 1, turn())
        if (!iccl_socket_write(ends[1], stream, iccl_min(done + piece, stream_bytes), &done))
            break;
    close(ends[1]);
    while (endpoint->state == ICCL_TCP_OPEN)
        turn();
    bool is_damaged = false;
    FUZZ_REQUIRE(delivered == end_of_messages(&is_damaged) && !large);
    FUZZ_REQUIRE(endpoint->culprit == (is_damaged ? ICCL_CULPRIT_PATH : ICCL_CULPRIT_PEER));
}

static bool take_frame(const uint8_t **data, size_t *size, int kind, struct iccl_handshake *frame)
{
    if (*size < sizeof *frame)
        return false;
    memcpy(frame, *data, sizeof *frame);
    if (frame->magic != ICCL_HANDSHAKE_MAGIC || frame->kind != kind ||
        *size < sizeof *frame + frame->padding)
        return false;
    *data += sizeof *frame + frame->padding;
    *size -= sizeof *frame + frame->padding;
    return true;
}

/* Only a connection that shows the id and then the secret becomes an endpoint. */
static void check_stranger(const uint8_t *data, size_t size)
{
    const union iccl_address address = iccl_address_loopback(tcp.address->port);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    FUZZ_REQUIRE(connect(fd, &address.any, sizeof address) == 0);
    FUZZ_REQUIRE(send(fd, data, size, 0) == (ssize_t)size && shutdown(fd, SHUT_WR) == 0);
    struct iccl_handshake probe, hello;
    const bool belongs = take_frame(&data, &size, ICCL_HANDSHAKE_PROBE, &probe) && probe.id == ID &&
                         take_frame(&data, &size, ICCL_HANDSHAKE_HELLO, &hello) &&
                         !memcmp(hello.proof, secret, sizeof secret);
    stream_bytes = belongs ? size : 0;
    memcpy(stream, data, stream_bytes);
    while (!iccl_tcp_progress(&tcp, true))
        continue;
    while (tcp.visitor_count || tcp.open_count)
        turn();
    FUZZ_REQUIRE(belongs == (iccl_tcp_endpoint_next(&tcp, NULL) != NULL));
    FUZZ_REQUIRE(delivered == end_of_messages(&(bool){false}));
    /* A reset leaves no port in TIME_WAIT. */
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(fd);
}

static void check_address(const uint8_t *data, size_t size)
{
    char *aligned = malloc(size);
    FUZZ_REQUIRE(aligned);
    const struct iccl_tcp_address *address =
        iccl_tcp_address_read((struct iccl_blob){memcpy(aligned, data, size), size});
    if (address) {
        const char *host = iccl_tcp_address_host(address);
        FUZZ_REQUIRE(host + strlen(host) < aligned + size);
        for (int i = 0; i < address->count; i++)
            FUZZ_REQUIRE(*iccl_path_name(tcp.address, address,
                                         &(struct iccl_path){.to = address->interfaces[i].ip})
                              .text);
    }
    free(aligned);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const checks[PARSERS])(const uint8_t *, size_t) = {check_address, check_stranger,
                                                                     check_stream};
    if (!tcp.address)
        set_up();
    if (size < 2)
        return 0;
    delivered = 0;
    checks[*data % PARSERS](data + 1, size - 1);
    iccl_tcp_sweep(&tcp);
    return 0;
}

static uint8_t *put_message(uint8_t *at, uint32_t length, uint8_t lane)
{
    at = mempcpy(at, &(struct iccl_wire_header){.lane = lane, .length = length}, HEADER_BYTES);
    return length == LARGE ? at : mempcpy(at, "the body of a short message", length);
}

static uint8_t *put_handshake(uint8_t *at)
{
    struct iccl_handshake frame = {ICCL_HANDSHAKE_MAGIC, ICCL_HANDSHAKE_PROBE, 4, ID, ""};
    at = mempcpy(mempcpy(at, &frame, sizeof frame), "pads", frame.padding);
    frame = (struct iccl_handshake){ICCL_HANDSHAKE_MAGIC, ICCL_HANDSHAKE_HELLO, 0, PEER, ""};
    memcpy(frame.proof, secret, sizeof secret);
    return mempcpy(at, &frame, sizeof frame);
}

size_t fuzz_sample(size_t index, uint8_t *data)
{
    enum { SAMPLES = 8 };
    if (!tcp.address)
        set_up();
    uint8_t *at = data + 1;
    *data = index == 0 ? STRANGER : index < 3 ? STREAM : ADDRESS;
    if (*data == ADDRESS)
        at = mempcpy(at, tcp.address, tcp.address->bytes);
    if (*data == STRANGER)
        at = put_message(put_handshake(at), 5, 0);
    if (*data == STREAM)
        at = put_message(put_message(put_message(put_message(at, 20, 0), LARGE, index), LARGE, 0),
                         0, 0);
    return index < SAMPLES ? (size_t)(at - data) : 0;
}
