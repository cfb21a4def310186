#include "backends/native/tcp/listener.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "backends/native/tcp/connection.h"
#include "backends/native/tcp/dial.h"
#include "backends/native/tcp/handshake.h"
#include "pmix/socket.h"

#define EXHAUSTED_PAUSE (100 * ICCL_MILLISECOND)

struct iccl_tcp_visitor {
    struct iccl_tcp_watch watch;
    TAILQ_ENTRY(iccl_tcp_visitor) link;
    bool is_greeted; /* it knew our id */
    struct iccl_handshake_reader reader;
};

static void dismiss(struct iccl_tcp *tcp, struct iccl_tcp_visitor *visitor)
{
    iccl_tcp_watch_close(tcp, &visitor->watch);
    TAILQ_REMOVE(&tcp->visitors, visitor, link);
    tcp->visitor_count--;
    tcp->greeted_count -= visitor->is_greeted;
    free(visitor);
}

/* The oldest stranger goes, or else the oldest of all. If that was a slow peer, it dials again. */
static void make_room(struct iccl_tcp *tcp)
{
    struct iccl_tcp_visitor *visitor = TAILQ_FIRST(&tcp->visitors);
    while (visitor && visitor->is_greeted)
        visitor = TAILQ_NEXT(visitor, link);
    dismiss(tcp, visitor ? visitor : TAILQ_FIRST(&tcp->visitors));
}

/* If both sides have said hello, the connection from the lower id wins on both. */
static void admit(struct iccl_tcp *tcp, struct iccl_tcp_watch *watch, uint64_t id)
{
    /* Ranks that are threads of one process may count as nodes. That takes both ends. */
    struct iccl_tcp_endpoint *endpoint =
        id == tcp->address->id ? iccl_tcp_endpoint_add(tcp, id) : iccl_tcp_endpoint_get(tcp, id);
    if (!endpoint)
        return;
    const bool crossed =
        endpoint->state == ICCL_TCP_OPEN ||
        (endpoint->dial && iccl_tcp_dial_is_committed(endpoint->dial) && tcp->address->id < id);
    if (!iccl_handshake_send(watch->fd, crossed ? ICCL_HANDSHAKE_CROSSED : ICCL_HANDSHAKE_WELCOME,
                             0, NULL) ||
        crossed)
        return;
    iccl_tcp_dial_stop(endpoint);
    iccl_tcp_endpoint_revive(endpoint);
    iccl_tcp_connection_open(endpoint, watch);
}

/* Returns whether the handshake goes on. */
static bool answer(struct iccl_tcp *tcp, struct iccl_tcp_visitor *visitor)
{
    const struct iccl_handshake *frame = &visitor->reader.frame;
    if (!iccl_handshake_read(visitor->watch.fd, &visitor->reader))
        return errno == EAGAIN;
    if (!visitor->is_greeted) {
        visitor->is_greeted =
            frame->kind == ICCL_HANDSHAKE_PROBE && frame->id == tcp->address->id &&
            iccl_handshake_send(visitor->watch.fd, ICCL_HANDSHAKE_GREETING, 0, tcp->address->token);
        tcp->greeted_count += visitor->is_greeted;
        return visitor->is_greeted;
    }
    if (frame->kind == ICCL_HANDSHAKE_HELLO && iccl_handshake_proves(frame, tcp->address->secret))
        admit(tcp, &visitor->watch, frame->id);
    return false;
}

static void on_visitor(struct iccl_tcp *tcp, struct iccl_tcp_watch *watch, uint32_t events)
{
    (void)events;
    if (!answer(tcp, (struct iccl_tcp_visitor *)watch))
        dismiss(tcp, (struct iccl_tcp_visitor *)watch);
}

/* Out of descriptors, the rank says so when it next waits for a peer and dials it. */
static void on_listener(struct iccl_tcp *tcp, struct iccl_tcp_watch *listener, uint32_t events)
{
    (void)events;
    int fd = iccl_socket_accept(listener->fd);
    if (fd < 0) {
        if (iccl_socket_is_exhausted(errno) && iccl_tcp_watch_set(tcp, listener, 0))
            tcp->listen_again = iccl_now() + EXHAUSTED_PAUSE;
        return;
    }
    if (tcp->visitor_count >= iccl_socket_stranger_limit())
        make_room(tcp);
    struct iccl_tcp_visitor *visitor = calloc(1, sizeof *visitor);
    if (!visitor) {
        iccl_socket_close(&fd);
        return;
    }
    visitor->watch = (struct iccl_tcp_watch){on_visitor, fd, 0};
    TAILQ_INSERT_TAIL(&tcp->visitors, visitor, link);
    tcp->visitor_count++;
    if (!iccl_tcp_watch_set(tcp, &visitor->watch, EPOLLIN) || !answer(tcp, visitor))
        dismiss(tcp, visitor);
}

void iccl_tcp_listener_advance(struct iccl_tcp *tcp)
{
    if (iccl_now() < tcp->listen_again)
        return;
    if (tcp->visitor_count)
        make_room(tcp);
    if (iccl_tcp_watch_set(tcp, &tcp->listener, EPOLLIN))
        tcp->listen_again = 0;
}

infinicclResult_t iccl_tcp_listen(struct iccl_tcp *tcp)
{
    bool loopback_only = true;
    for (int i = 0; i < tcp->address->count; i++)
        loopback_only &= iccl_ip_is_loopback(&tcp->address->interfaces[i].ip);
    tcp->listener = (struct iccl_tcp_watch){on_listener, iccl_socket_listen(loopback_only, 0), 0};
    if (tcp->listener.fd < 0 || !iccl_tcp_watch_set(tcp, &tcp->listener, EPOLLIN))
        return iccl_fail(infinicclSystemError, "cannot listen for the other nodes: %m");
    tcp->address->port = iccl_socket_port(tcp->listener.fd);
    return infinicclSuccess;
}

void iccl_tcp_listener_close(struct iccl_tcp *tcp)
{
    iccl_tcp_watch_close(tcp, &tcp->listener);
    tcp->listen_again = 0;
    for (struct iccl_tcp_visitor *it = TAILQ_FIRST(&tcp->visitors), *next; it; it = next) {
        next = TAILQ_NEXT(it, link);
        dismiss(tcp, it);
    }
}
