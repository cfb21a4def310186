/*
 * The descriptors of the rendezvous and of the TCP transport. All are non-blocking, and closed on
 * exec and in a forked child: a copy left there would keep a port open, or hide this process's
 * death from its peers. At the soft limit on open files, that limit is raised towards the hard one.
 *
 * Functions that fail return -1 or false with errno set, and record no message.
 */
#ifndef ICCL_BOOT_SOCKET_H
#define ICCL_BOOT_SOCKET_H

#include <netinet/in.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/util/timer.h"

union iccl_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

union iccl_address iccl_address_loopback(uint16_t port);
void iccl_address_set_port(union iccl_address *address, uint16_t port);
/* One form for both families, in which IPv4 is mapped into IPv6. */
struct in6_addr iccl_address_ip(const struct sockaddr *address);
union iccl_address iccl_address_make(const struct in6_addr *ip, uint16_t port);

/* The address from which the routing table sends to `to`. It sends nothing. */
bool iccl_socket_route(const struct in6_addr *to, struct in6_addr *from);

/* A number that is this process's alone, on any host. A forked child has another. */
uint64_t iccl_socket_process(void);

/* Listens on 127.0.0.1 or on every address. Port 0 picks a free one. */
int iccl_socket_listen(bool loopback_only, uint16_t port);
uint16_t iccl_socket_port(int fd);
int iccl_socket_accept(int listener);

/*
 * Starts to connect. A read reports how that went. It has keep-alives until told otherwise:
 * a listener that closes or overflows can forget one that looks open from here, and since the
 * server speaks first, nothing else would show it.
 *
 * `from` may be NULL. `small_packets` keeps both directions within the least MTU that IPv6 allows,
 * which passes a switch or a tunnel whose MTU is lower than the hosts believe.
 */
int iccl_socket_connect(const union iccl_address *address, const struct in6_addr *from,
                        bool small_packets);
/* Leaves it to the user's time-out alone how long a silence may last. */
void iccl_socket_outlast_silence(int fd);

/* Holds `name` in this network namespace until closed; EADDRINUSE if another socket holds it. */
int iccl_socket_claim(const char *name);
/* Connects at once to the socket that holds `name` and listens. */
int iccl_socket_connect_claimed(const char *name);

int iccl_socket_epoll(void);
int iccl_socket_duplicate(int fd);

/* Whether an error says that the process or the system has no descriptor or memory left. */
bool iccl_socket_is_exhausted(int error);
/* How many connections that have not proved themselves a listener may hold. */
size_t iccl_socket_stranger_limit(void);

/* Sets `*fd` to -1, which it may be already. Leaves errno alone. */
void iccl_socket_close(int *fd);

/*
 * Move the bytes from `*done` up to `bytes` as far as they go without waiting, and advance
 * `*done`. They fail only if the connection has ended.
 */
bool iccl_socket_read(int fd, void *data, size_t bytes, size_t *done);
bool iccl_socket_write(int fd, const void *data, size_t bytes, size_t *done);

/* A time-out for poll or epoll_wait that ends no earlier than `deadline`. */
int iccl_milliseconds_until(uint64_t deadline);

/* False if the timer expires first. */
bool iccl_socket_wait(int fd, short events, struct iccl_timer *timer);

/* These wait until all has moved. They fail with ETIMEDOUT if the timer expires first. */
bool iccl_socket_read_all(int fd, void *data, size_t bytes, struct iccl_timer *timer);
bool iccl_socket_write_all(int fd, const void *data, size_t bytes, struct iccl_timer *timer);

#endif
