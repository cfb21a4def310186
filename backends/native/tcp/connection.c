#include "backends/native/tcp/connection.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "common/util/log.h"
#include "devices/cpu/kernels/copy.h"
#include "pmix/socket.h"

#define HEADER_BYTES sizeof(struct iccl_wire_header)
/* Up to here a copy costs less than a second read would, so a body is read with its header. */
#define SMALL_BYTES (16 * ICCL_KIB)
#define INPUT_BYTES (HEADER_BYTES + SMALL_BYTES)
/* How long a large body waits in the socket for its receiver: both of these. */
#define WAITING_TIME (250 * ICCL_MICROSECOND)
#define WAITING_POLLS 3

_Static_assert(ICCL_MESSAGE_MAX <= SMALL_BYTES, "only data is ever large");

static struct iccl_tcp_endpoint *endpoint_of(struct iccl_endpoint *endpoint)
{
    return (void *)((char *)endpoint - offsetof(struct iccl_tcp_endpoint, endpoint));
}

static void end_first(struct iccl_tcp_endpoint *endpoint, bool done)
{
    struct iccl_transfer *transfer = endpoint->first;
    endpoint->first = transfer->next_queued;
    endpoint->written = 0;
    iccl_transfer_end(transfer, done);
}

void iccl_tcp_connection_close(struct iccl_tcp_endpoint *endpoint, enum iccl_tcp_culprit culprit,
                               const char *reason)
{
    struct iccl_tcp *tcp = iccl_tcp_of(endpoint);
    if (endpoint->state == ICCL_TCP_CLOSED)
        return;
    if (endpoint->state == ICCL_TCP_OPEN)
        tcp->open_count--;
    else
        endpoint->failed_at = iccl_now();
    if (tcp->latest == endpoint)
        tcp->latest = NULL;
    endpoint->state = ICCL_TCP_CLOSED;
    endpoint->culprit = culprit;
    endpoint->reason = reason ? strdup(reason) : NULL;
    iccl_tcp_watch_close(tcp, &endpoint->watch);
    while (endpoint->first)
        end_first(endpoint, false);
    if (endpoint->arriving)
        iccl_transfer_end(endpoint->arriving, false);
    iccl_spare_give_back(endpoint->input);
    endpoint->arriving = NULL;
    endpoint->input = NULL;
}

/* An `error` of 0 is the end of the stream. */
static void fail(struct iccl_tcp_endpoint *endpoint, int error)
{
    char reason[ICCL_MESSAGE_MAX];
    errno = error ? error : endpoint->send_error;
    if (!errno || errno == ECONNRESET || errno == EPIPE) {
        iccl_tcp_connection_close(endpoint, ICCL_CULPRIT_PEER, NULL);
        return;
    }
    enum iccl_tcp_culprit culprit = errno == EFAULT ? ICCL_CULPRIT_BUFFER : ICCL_CULPRIT_PATH;
    if (iccl_socket_is_exhausted(errno) || errno == ENOSPC)
        culprit = ICCL_CULPRIT_SELF;
    const char *cause = strerror_r(errno, (char[64]){0}, 64);
    snprintf(reason, sizeof reason, "%s: %s", iccl_tcp_name_path(endpoint, &endpoint->path).text,
             cause);
    iccl_tcp_connection_close(endpoint, culprit, reason);
}

static bool is_passing(int error)
{
    return error == EAGAIN || error == EINTR || error == ENOBUFS || error == ENOMEM;
}

/* Returns whether the socket may take more. */
static bool write_first(struct iccl_tcp_endpoint *endpoint)
{
    struct iccl_transfer *transfer = endpoint->first;
    const size_t head = iccl_min(endpoint->written, HEADER_BYTES), body = endpoint->written - head;
    struct iovec parts[] = {{(char *)&transfer->header + head, HEADER_BYTES - head},
                            {transfer->body + body, transfer->header.length - body}};
    ssize_t sent = sendmsg(endpoint->watch.fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2},
                           MSG_NOSIGNAL);
    if (sent < 0 && !is_passing(errno)) {
        /* What the peer sent before it left is still to be read. The reader closes. */
        endpoint->send_error = errno;
        shutdown(endpoint->watch.fd, SHUT_RDWR);
    }
    if (sent < 0)
        return false;
    endpoint->total_written += sent;
    if ((endpoint->written += sent) < HEADER_BYTES + transfer->header.length)
        return false;
    end_first(endpoint, true);
    return true;
}

static void write_queue(struct iccl_tcp_endpoint *endpoint)
{
    while (endpoint->first && !endpoint->send_error && write_first(endpoint))
        continue;
    iccl_tcp_watch_set(iccl_tcp_of(endpoint), &endpoint->watch,
                       EPOLLIN | (endpoint->first && !endpoint->send_error ? EPOLLOUT : 0));
}

static void send_transfer(struct iccl_endpoint *to, struct iccl_transfer *transfer)
{
    struct iccl_tcp_endpoint *endpoint = endpoint_of(to);
    if (endpoint->state == ICCL_TCP_CLOSED || endpoint->is_shut_down) {
        iccl_transfer_end(transfer, false);
        return;
    }
    transfer->state = ICCL_TRANSFER_MOVING;
    transfer->handle = endpoint;
    *(endpoint->first ? &endpoint->last->next_queued : &endpoint->first) = transfer;
    endpoint->last = transfer;
    if (endpoint->first == transfer && endpoint->state == ICCL_TCP_OPEN)
        write_queue(endpoint);
}

/* A message that has begun must be finished, or the connection would be lost to all its users. */
static void withdraw(struct iccl_transfer *transfer)
{
    struct iccl_tcp_endpoint *endpoint = transfer->handle;
    if (transfer == endpoint->first && endpoint->written) {
        if (transfer->body == transfer->buffers[1])
            return;
        const size_t length = transfer->header.length;
        if ((transfer->buffers[1] = iccl_spare_take(transfer->transport->spares, length)))
            transfer->body = length ? memcpy(transfer->buffers[1], transfer->body, length)
                                    : transfer->buffers[1];
        else
            fail(endpoint, ENOMEM);
        return;
    }
    struct iccl_transfer **link = &endpoint->first, *before = NULL;
    while (*link != transfer)
        link = &(before = *link)->next_queued;
    *link = transfer->next_queued;
    if (endpoint->last == transfer)
        endpoint->last = before;
    iccl_transfer_end(transfer, false);
}

/* Hands on each whole message in the input, and the header of a large one that follows them. */
static void deliver(struct iccl_tcp_endpoint *endpoint)
{
    struct iccl_transport *transport = endpoint->endpoint.transport;
    const char *at = endpoint->input, *end = at + endpoint->input_bytes;
    for (struct iccl_wire_header header; (size_t)(end - at) >= HEADER_BYTES;) {
        memcpy(&header, at, HEADER_BYTES);
        if (header.length > ICCL_WIRE_FRAGMENT_BYTES) {
            fail(endpoint, EBADMSG);
            return;
        }
        if (header.length > SMALL_BYTES) {
            at += HEADER_BYTES;
            endpoint->body_left = header.length;
            endpoint->waiting_polls = 0;
            endpoint->arriving = transport->receive(transport, &endpoint->endpoint, &header, NULL);
            if (endpoint->arriving)
                endpoint->arriving->handle = endpoint;
            break;
        }
        if ((size_t)(end - at) < HEADER_BYTES + header.length)
            break;
        transport->receive(transport, &endpoint->endpoint, &header, at + HEADER_BYTES);
        at += HEADER_BYTES + header.length;
    }
    endpoint->input_bytes = end - at;
    memmove(endpoint->input, at, endpoint->input_bytes);
}

/* Returns how many bytes came. With none, the connection may have closed. */
static size_t receive(struct iccl_tcp_endpoint *endpoint, struct iovec *parts, size_t count)
{
    const int fd = endpoint->watch.fd;
    ssize_t got = count == 1
                      ? recv(fd, parts->iov_base, parts->iov_len, 0)
                      : recvmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = count}, 0);
    if (got > 0) {
        iccl_tcp_of(endpoint)->latest = endpoint;
        endpoint->is_given_up = false;
        return got;
    }
    if (!got || !is_passing(errno))
        fail(endpoint, got ? errno : 0);
    return 0;
}

static bool read_headers(struct iccl_tcp_endpoint *endpoint)
{
    struct iovec room = {endpoint->input + endpoint->input_bytes,
                         INPUT_BYTES - endpoint->input_bytes};
    size_t got = receive(endpoint, &room, 1);
    if (!got)
        return false;
    endpoint->input_bytes += got;
    deliver(endpoint);
    return true;
}

static bool skip_body(struct iccl_tcp_endpoint *endpoint)
{
    endpoint->body_left -= endpoint->input_bytes;
    endpoint->input_bytes = 0;
    size_t got = receive(
        endpoint, &(struct iovec){endpoint->input, iccl_min(endpoint->body_left, INPUT_BYTES)}, 1);
    endpoint->body_left -= got;
    return got;
}

/* The next header comes with the body's last bytes, but nothing that would have to be copied. */
static bool read_body(struct iccl_tcp_endpoint *endpoint)
{
    struct iccl_transfer *transfer = endpoint->arriving;
    char *to = transfer->body + transfer->header.length - endpoint->body_left;
    iccl_copy(to, endpoint->input, endpoint->input_bytes);
    to += endpoint->input_bytes;
    endpoint->body_left -= endpoint->input_bytes;
    endpoint->input_bytes = 0;
    struct iovec parts[] = {{to, endpoint->body_left}, {endpoint->input, HEADER_BYTES}};
    const size_t got = receive(endpoint, parts, 2);
    if (got < endpoint->body_left) {
        endpoint->body_left -= got;
        return got;
    }
    endpoint->input_bytes = got - endpoint->body_left;
    endpoint->body_left = 0;
    endpoint->arriving = NULL;
    iccl_transfer_end(transfer, true);
    deliver(endpoint);
    return true;
}

/* Returns whether the large body at hand has a place to go. */
static bool find_place(struct iccl_tcp_endpoint *endpoint)
{
    struct iccl_transfer *transfer = endpoint->arriving;
    if (transfer->state == ICCL_TRANSFER_MOVING)
        return true;
    if (!endpoint->waiting_polls++)
        endpoint->waiting_since = iccl_now();
    if (endpoint->waiting_polls < WAITING_POLLS ||
        iccl_now() - endpoint->waiting_since < WAITING_TIME)
        return false;
    transfer->body = transfer->buffers[0] =
        iccl_spare_take(transfer->transport->spares, transfer->header.length);
    transfer->state = ICCL_TRANSFER_MOVING;
    if (!transfer->body)
        fail(endpoint, ENOMEM);
    return endpoint->state == ICCL_TCP_OPEN;
}

bool iccl_tcp_connection_read(struct iccl_tcp_endpoint *endpoint)
{
    if (endpoint->arriving && !find_place(endpoint))
        return false;
    if (!endpoint->input &&
        !(endpoint->input = iccl_spare_take(endpoint->endpoint.transport->spares, INPUT_BYTES))) {
        fail(endpoint, ENOMEM);
        return false;
    }
    const bool got = endpoint->arriving    ? read_body(endpoint)
                     : endpoint->body_left ? skip_body(endpoint)
                                           : read_headers(endpoint);
    if (!endpoint->input_bytes) {
        iccl_spare_give_back(endpoint->input);
        endpoint->input = NULL;
    }
    return got;
}

static void fetch(struct iccl_transfer *transfer)
{
    transfer->state = ICCL_TRANSFER_MOVING;
    iccl_tcp_connection_read(transfer->handle);
}

static void refuse(struct iccl_transfer *transfer)
{
    ((struct iccl_tcp_endpoint *)transfer->handle)->arriving = NULL;
    iccl_transfer_end(transfer, false);
}

const struct iccl_transport_ops iccl_tcp_ops = {send_transfer, fetch, withdraw, refuse};

static void on_event(struct iccl_tcp *tcp, struct iccl_tcp_watch *watch, uint32_t events)
{
    struct iccl_tcp_endpoint *endpoint = (struct iccl_tcp_endpoint *)watch;
    (void)tcp;
    if (events & EPOLLOUT)
        write_queue(endpoint);
    if (events & ~EPOLLOUT)
        iccl_tcp_connection_read(endpoint);
}

static struct in6_addr ip_of(int fd, __typeof__(getsockname) get)
{
    union iccl_address address = {.v6 = {.sin6_family = AF_INET6}};
    get(fd, &address.any, &(socklen_t){sizeof address});
    return iccl_address_ip(&address.any);
}

void iccl_tcp_connection_open(struct iccl_tcp_endpoint *endpoint, struct iccl_tcp_watch *watch)
{
    struct iccl_tcp *tcp = iccl_tcp_of(endpoint);
    const int fd = watch->fd;
    iccl_tcp_watch_set(tcp, watch, 0);
    watch->fd = -1;
    endpoint->watch = (struct iccl_tcp_watch){on_event, fd, 0};
    endpoint->path =
        (struct iccl_path){.from = ip_of(fd, getsockname), .to = ip_of(fd, getpeername)};
    endpoint->state = ICCL_TCP_OPEN;
    tcp->open_count++;
    iccl_socket_outlast_silence(fd);
    iccl_log(ICCL_LOG_DEBUG, "connected over TCP to %s, from %s",
             endpoint->address ? iccl_tcp_address_node(endpoint->address) : "a new peer",
             iccl_tcp_name_path(endpoint, &endpoint->path).text);
    if (iccl_tcp_watch_set(tcp, &endpoint->watch, EPOLLIN))
        write_queue(endpoint);
    else
        fail(endpoint, errno);
}

int iccl_tcp_unacknowledged(int fd)
{
    int bytes = 0;
    ioctl(fd, SIOCOUTQ, &bytes);
    return bytes;
}

/* A peer whose buffer is full answers each probe of its window, which starts their count anew. */
uint64_t iccl_tcp_silence(int fd)
{
    struct tcp_info info = {0};
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    const bool resends =
        info.tcpi_retransmits && info.tcpi_last_ack_recv > info.tcpi_last_data_sent;
    return resends || info.tcpi_probes > 1 ? info.tcpi_last_ack_recv * ICCL_MILLISECOND : 0;
}
