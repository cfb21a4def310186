#include "backends/native/tcp/tcp.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "backends/native/tcp/connection.h"
#include "backends/native/tcp/dial.h"
#include "backends/native/tcp/listener.h"
#include "pmix/socket.h"

#define REDIAL_AFTER ICCL_SECOND /* by then whoever waited has heard of the failure */
#define POLLS_A_SURVEY 16        /* where one connection is read directly */
#define HEADERS_BYTES(is_v4) ((is_v4) ? 40 : 60) /* of IP and TCP, without options */

infinicclResult_t iccl_tcp_open(struct iccl_tcp *tcp, const struct iccl_settings *settings,
                                const char *node, bool one_host)
{
    tcp->transport.ops = &iccl_tcp_ops;
    tcp->transport.pushes = true;
    tcp->listener.fd = -1;
    TAILQ_INIT(&tcp->visitors);
    if ((tcp->epoll = iccl_socket_epoll()) < 0)
        return iccl_fail(infinicclSystemError, "cannot watch sockets: %m");
    ICCL_TRY(iccl_tcp_address_make(settings, node, one_host, &tcp->address));
    return iccl_tcp_listen(tcp);
}

static void sweep(struct iccl_tcp *tcp, bool all)
{
    for (size_t i = 0; i < ICCL_TCP_BUCKETS; i++) {
        for (struct iccl_tcp_endpoint **link = &tcp->endpoints[i], *it; (it = *link);) {
            if (!all && (it->users || it->ucx || it->state == ICCL_TCP_OPEN || it->dial)) {
                link = &it->next;
                continue;
            }
            iccl_tcp_dial_stop(it);
            iccl_tcp_connection_close(it, ICCL_CULPRIT_SELF, NULL);
            *link = it->next;
            free(it->address);
            free(it->reason);
            free(it);
        }
    }
}

void iccl_tcp_sweep(struct iccl_tcp *tcp)
{
    sweep(tcp, false);
}

void iccl_tcp_close(struct iccl_tcp *tcp)
{
    iccl_tcp_listener_close(tcp);
    sweep(tcp, true);
    iccl_socket_close(&tcp->epoll);
    free(tcp->address);
}

struct iccl_tcp_endpoint *iccl_tcp_learn(struct iccl_tcp *tcp,
                                         const struct iccl_tcp_address *address)
{
    struct iccl_tcp_endpoint *endpoint = iccl_tcp_endpoint_get(tcp, address->id);
    if (!endpoint)
        return NULL;
    iccl_tcp_endpoint_revive(endpoint);
    if (!endpoint->address && (endpoint->address = malloc(address->bytes)))
        memcpy(endpoint->address, address, address->bytes);
    return endpoint->address ? endpoint : NULL;
}

bool iccl_tcp_connect(struct iccl_tcp_endpoint *endpoint)
{
    if (ICCL_UNLIKELY(endpoint->failed_at) && endpoint->culprit != ICCL_CULPRIT_PEER &&
        iccl_now() - endpoint->failed_at >= REDIAL_AFTER)
        iccl_tcp_endpoint_revive(endpoint);
    if (ICCL_UNLIKELY(endpoint->state == ICCL_TCP_IDLE))
        iccl_tcp_dial_start(endpoint);
    return endpoint->state == ICCL_TCP_OPEN;
}

bool iccl_tcp_progress(struct iccl_tcp *tcp, bool thorough)
{
    /* With a single peer, asking epoll first would only add a system call to each message. */
    if (!thorough && tcp->open_count == 1 && tcp->latest && !tcp->latest->first &&
        !iccl_tcp_is_connecting(tcp) && ++tcp->polls % POLLS_A_SURVEY)
        return iccl_tcp_connection_read(tcp->latest);
    const int count = tcp->event_count = epoll_wait(tcp->epoll, tcp->events, ICCL_TCP_EVENTS, 0);
    for (int i = 0; i < count; i++) {
        struct iccl_tcp_watch *watch = tcp->events[i].data.ptr;
        if (watch)
            watch->on_event(tcp, watch, tcp->events[i].events);
    }
    tcp->event_count = 0;
    if (ICCL_UNLIKELY(tcp->listen_again))
        iccl_tcp_listener_advance(tcp);
    if (ICCL_UNLIKELY(!LIST_EMPTY(&tcp->dials)))
        iccl_tcp_dials_advance(tcp);
    return count > 0;
}

bool iccl_tcp_has_transmitted(const struct iccl_tcp_endpoint *endpoint, uint64_t bytes)
{
    int unsent = 0;
    if (endpoint->state == ICCL_TCP_OPEN && !endpoint->send_error)
        ioctl(endpoint->watch.fd, SIOCOUTQNSD, &unsent);
    return endpoint->total_written - unsent >= bytes;
}

/* The end of the stream counts as a byte, and is not worth waiting for. */
bool iccl_tcp_is_flushed(const struct iccl_tcp_endpoint *endpoint)
{
    return endpoint->send_error ||
           (!endpoint->first &&
            (endpoint->state != ICCL_TCP_OPEN ||
             iccl_tcp_unacknowledged(endpoint->watch.fd) <= endpoint->is_shut_down));
}

void iccl_tcp_shut_down(struct iccl_tcp *tcp)
{
    iccl_tcp_listener_close(tcp);
    for (struct iccl_tcp_endpoint *it = NULL; (it = iccl_tcp_endpoint_next(tcp, it));) {
        iccl_tcp_dial_stop(it);
        if (it->state != ICCL_TCP_OPEN)
            iccl_tcp_connection_close(it, ICCL_CULPRIT_SELF, NULL);
        else if (!it->first)
            it->is_shut_down = shutdown(it->watch.fd, SHUT_WR) == 0;
    }
}

bool iccl_tcp_find_path_fault(const struct iccl_tcp_endpoint *endpoint, uint64_t silence,
                              char text[ICCL_MESSAGE_MAX])
{
    if (endpoint->state == ICCL_TCP_CLOSED && endpoint->culprit == ICCL_CULPRIT_PATH)
        snprintf(text, ICCL_MESSAGE_MAX, "%s", endpoint->reason ? endpoint->reason : "");
    else if (endpoint->dial && iccl_tcp_dial_silence(endpoint->dial) >= silence)
        iccl_tcp_dial_describe(endpoint->dial, text, ICCL_MESSAGE_MAX / 2);
    else if (endpoint->state == ICCL_TCP_OPEN && iccl_tcp_silence(endpoint->watch.fd) >= silence)
        snprintf(text, ICCL_MESSAGE_MAX, "%s, MTU %d: no answer",
                 iccl_tcp_name_path(endpoint, &endpoint->path).text, iccl_tcp_mtu(endpoint));
    else
        return false;
    return true;
}

int iccl_tcp_mtu(const struct iccl_tcp_endpoint *endpoint)
{
    struct tcp_info info = {0};
    getsockopt(endpoint->watch.fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return (int)info.tcpi_snd_mss + HEADERS_BYTES(IN6_IS_ADDR_V4MAPPED(&endpoint->path.to)) +
           (info.tcpi_options & TCPI_OPT_TIMESTAMPS ? TCPOLEN_TSTAMP_APPA : 0);
}
