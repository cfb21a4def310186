/* The TCP transport's structures, and the watching of its sockets. */
#ifndef ICCL_TCP_STATE_H
#define ICCL_TCP_STATE_H

#include <sys/epoll.h>
#include <sys/queue.h>

#include "backends/native/net/transport.h"
#include "backends/native/tcp/path.h"

struct iccl_tcp;

/* A socket in the transport's epoll set. It is the first member of what it belongs to. */
struct iccl_tcp_watch {
    void (*on_event)(struct iccl_tcp *tcp, struct iccl_tcp_watch *watch, uint32_t events);
    int fd;
    uint32_t events; /* 0 while it is not in the set */
};

enum iccl_tcp_state { ICCL_TCP_IDLE, ICCL_TCP_DIALLING, ICCL_TCP_OPEN, ICCL_TCP_CLOSED };

/* Why a connection has closed. */
enum iccl_tcp_culprit {
    ICCL_CULPRIT_PEER, /* its process is gone */
    ICCL_CULPRIT_PATH,
    ICCL_CULPRIT_SELF,  /* this process has run into a limit */
    ICCL_CULPRIT_BUFFER /* the kernel could not read or write one of the program's */
};

/* The one connection to another process. */
struct iccl_tcp_endpoint {
    struct iccl_tcp_watch watch;
    struct iccl_endpoint endpoint;
    struct iccl_tcp_endpoint *next;
    uint64_t id;
    struct iccl_tcp_address *address; /* NULL if it has dialled before we have heard of it */
    enum iccl_tcp_state state;
    struct iccl_tcp_dial *dial;
    struct iccl_path path; /* once it has been open */
    enum iccl_tcp_culprit culprit;
    char *reason;       /* once it has closed; NULL if its peer simply has */
    uint64_t failed_at; /* if it has closed without ever having been open; else 0 */

    /* Sending. */
    struct iccl_transfer *first, *last;
    size_t written; /* of the first, with its header */
    uint64_t total_written;
    int send_error;
    bool is_shut_down;

    /* Receiving. */
    char *input; /* a spare with the start of a message; NULL if there is none */
    size_t input_bytes;
    struct iccl_transfer *arriving; /* a large one, unless its body is being thrown away */
    size_t body_left;               /* of a large one, with what `input` has of it */
    uint64_t waiting_since;
    unsigned waiting_polls;

    /* The network's. */
    int users;
    bool is_given_up; /* its process did not answer CommShrink, and has been silent since */
    struct iccl_ucx_endpoint *ucx;
};

#define ICCL_TCP_BUCKETS 1024 /* ids are random, so their low bits choose one */
#define ICCL_TCP_EVENTS 32

struct iccl_tcp {
    struct iccl_transport transport;
    struct iccl_tcp_address *address;
    int epoll;
    struct epoll_event events[ICCL_TCP_EVENTS]; /* in hand; a watch that ends takes its own out */
    int event_count;
    struct iccl_tcp_endpoint *latest; /* to have received anything */
    int open_count;
    unsigned polls;
    bool has_warned_of_mtu, has_missed_fast_path;

    struct iccl_tcp_watch listener;
    uint64_t listen_again; /* when, after running out of descriptors; else 0 */
    TAILQ_HEAD(, iccl_tcp_visitor) visitors;
    size_t visitor_count, greeted_count;
    LIST_HEAD(, iccl_tcp_dial) dials;
    struct iccl_tcp_endpoint *endpoints[ICCL_TCP_BUCKETS];
};

/* Changes the events that are watched; 0 for none. False, with errno, if the kernel refuses. */
bool iccl_tcp_watch_set(struct iccl_tcp *tcp, struct iccl_tcp_watch *watch, uint32_t events);
/* Closes its socket, if it has one. Leaves errno alone. */
void iccl_tcp_watch_close(struct iccl_tcp *tcp, struct iccl_tcp_watch *watch);

/* The one that is open or may yet open, or else a new one. NULL if memory is short. */
struct iccl_tcp_endpoint *iccl_tcp_endpoint_get(struct iccl_tcp *tcp, uint64_t id);
/* Always a new one, which iccl_tcp_endpoint_get finds only after the older ones. */
struct iccl_tcp_endpoint *iccl_tcp_endpoint_add(struct iccl_tcp *tcp, uint64_t id);
/* Makes it idle again if it has closed without ever having been open. */
void iccl_tcp_endpoint_revive(struct iccl_tcp_endpoint *endpoint);
/* In no order; the first after NULL, and NULL at the end. */
struct iccl_tcp_endpoint *iccl_tcp_endpoint_next(const struct iccl_tcp *tcp,
                                                 const struct iccl_tcp_endpoint *endpoint);

static inline struct iccl_tcp *iccl_tcp_of(const struct iccl_tcp_endpoint *endpoint)
{
    return (struct iccl_tcp *)endpoint->endpoint.transport;
}

static inline struct iccl_path_text iccl_tcp_name_path(const struct iccl_tcp_endpoint *endpoint,
                                                       const struct iccl_path *path)
{
    return iccl_path_name(iccl_tcp_of(endpoint)->address, endpoint->address, path);
}

#endif
