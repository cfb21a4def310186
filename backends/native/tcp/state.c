#include "backends/native/tcp/state.h"

#include <errno.h>
#include <stdlib.h>

#include "pmix/socket.h"

bool iccl_tcp_watch_set(struct iccl_tcp *tcp, struct iccl_tcp_watch *watch, uint32_t events)
{
    int operation = !watch->events ? EPOLL_CTL_ADD : events ? EPOLL_CTL_MOD : EPOLL_CTL_DEL;
    if (events != watch->events &&
        epoll_ctl(tcp->epoll, operation, watch->fd, &(struct epoll_event){events, {watch}}) != 0)
        return false;
    for (int i = 0; !events && i < tcp->event_count; i++)
        if (tcp->events[i].data.ptr == watch)
            tcp->events[i].data.ptr = NULL;
    watch->events = events;
    return true;
}

void iccl_tcp_watch_close(struct iccl_tcp *tcp, struct iccl_tcp_watch *watch)
{
    int error = errno;
    /* Closing is not enough while a child that is about to exec has a copy. */
    iccl_tcp_watch_set(tcp, watch, 0);
    iccl_socket_close(&watch->fd);
    errno = error;
}

struct iccl_tcp_endpoint *iccl_tcp_endpoint_add(struct iccl_tcp *tcp, uint64_t id)
{
    struct iccl_tcp_endpoint **end = &tcp->endpoints[id % ICCL_TCP_BUCKETS];
    while (*end)
        end = &(*end)->next;
    if ((*end = malloc(sizeof **end)))
        **end = (struct iccl_tcp_endpoint){.watch.fd = -1, .endpoint = {&tcp->transport}, .id = id};
    return *end;
}

struct iccl_tcp_endpoint *iccl_tcp_endpoint_get(struct iccl_tcp *tcp, uint64_t id)
{
    struct iccl_tcp_endpoint *found = tcp->endpoints[id % ICCL_TCP_BUCKETS];
    while (found && (found->id != id || (found->state == ICCL_TCP_CLOSED && !found->failed_at)))
        found = found->next;
    return found ? found : iccl_tcp_endpoint_add(tcp, id);
}

void iccl_tcp_endpoint_revive(struct iccl_tcp_endpoint *endpoint)
{
    if (!endpoint->failed_at)
        return;
    free(endpoint->reason);
    endpoint->reason = NULL;
    endpoint->failed_at = 0;
    endpoint->state = ICCL_TCP_IDLE;
}

struct iccl_tcp_endpoint *iccl_tcp_endpoint_next(const struct iccl_tcp *tcp,
                                                 const struct iccl_tcp_endpoint *endpoint)
{
    struct iccl_tcp_endpoint *next = endpoint ? endpoint->next : NULL;
    for (size_t i = endpoint ? endpoint->id % ICCL_TCP_BUCKETS + 1 : 0;
         !next && i < ICCL_TCP_BUCKETS; i++)
        next = tcp->endpoints[i];
    return next;
}
