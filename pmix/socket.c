#include "pmix/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/util/text.h"

#define FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)
#define SMALL_SEGMENT_BYTES 1220 /* 1280, less the headers of IPv6 and TCP */

/* The lock is held from before a descriptor exists until it is marked, so no fork falls between. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static bool *ours; /* by descriptor */
static size_t capacity;
static uint64_t process;

static void name_process(void)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    uint64_t facts[] = {(uint64_t)getpid(), iccl_now(), (uint64_t)wall.tv_nsec};
    process = iccl_hash(ICCL_HASH_SEED, facts, sizeof facts);
}

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static void enter_child(void)
{
    for (size_t fd = 0; fd < capacity; fd++) {
        if (ours[fd])
            close((int)fd);
        ours[fd] = false;
    }
    name_process();
    unlock();
}

static void set_up(void)
{
    name_process();
    pthread_atfork(lock, unlock, enter_child);
}

uint64_t iccl_socket_process(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    return process;
}

static void begin_open(void)
{
    iccl_socket_process();
    lock();
}

static int end_open(int fd)
{
    if (fd >= 0 && (size_t)fd >= capacity) {
        size_t larger = 2 * (size_t)fd + 64;
        bool *grown = realloc(ours, larger * sizeof *grown);
        if (grown) {
            memset(grown + capacity, 0, (larger - capacity) * sizeof *grown);
            ours = grown;
            capacity = larger;
        } else {
            close(fd);
            fd = -1;
        }
    }
    if (fd >= 0)
        ours[fd] = true;
    unlock();
    return fd;
}

static bool raise_file_limit(void)
{
    struct rlimit files;
    if (errno != EMFILE || getrlimit(RLIMIT_NOFILE, &files) != 0 ||
        files.rlim_cur >= files.rlim_max)
        return false;
    files.rlim_cur = iccl_min(2 * files.rlim_cur + 64, files.rlim_max);
    return setrlimit(RLIMIT_NOFILE, &files) == 0;
}

/* Sets `fd` to what `call` opens. */
#define OPEN(fd, call)                                    \
    do {                                                  \
        begin_open();                                     \
        while (((fd) = (call)) < 0 && raise_file_limit()) \
            continue;                                     \
        (fd) = end_open(fd);                              \
    } while (0)

bool iccl_socket_is_exhausted(int error)
{
    return error == EMFILE || error == ENFILE || error == ENOMEM || error == ENOBUFS;
}

/* Strangers must leave the program most of its descriptors. */
size_t iccl_socket_stranger_limit(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    return iccl_max(8, iccl_min(files.rlim_cur / 8, 1024));
}

void iccl_socket_close(int *fd)
{
    if (*fd < 0)
        return;
    int error = errno;
    lock();
    ours[*fd] = false;
    close(*fd);
    unlock();
    *fd = -1;
    errno = error;
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

static int open_stream(int family)
{
    int fd;
    OPEN(fd, socket(family, SOCK_STREAM | FLAGS, 0));
    if (fd >= 0 && family != AF_UNIX) {
        /* Accepted sockets inherit both. The first frees the port while its connections live. */
        set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    }
    return fd;
}

union iccl_address iccl_address_loopback(uint16_t port)
{
    return (union iccl_address){.v4 = {.sin_family = AF_INET,
                                       .sin_port = htons(port),
                                       .sin_addr = {htonl(INADDR_LOOPBACK)}}};
}

void iccl_address_set_port(union iccl_address *address, uint16_t port)
{
    if (address->any.sa_family == AF_INET6)
        address->v6.sin6_port = htons(port);
    else
        address->v4.sin_port = htons(port);
}

struct in6_addr iccl_address_ip(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET6)
        return ((const struct sockaddr_in6 *)address)->sin6_addr;
    struct in6_addr ip = {.s6_addr = {[10] = 0xff, 0xff}};
    memcpy(ip.s6_addr + 12, &((const struct sockaddr_in *)address)->sin_addr, 4);
    return ip;
}

union iccl_address iccl_address_make(const struct in6_addr *ip, uint16_t port)
{
    union iccl_address address = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    if (IN6_IS_ADDR_V4MAPPED(ip)) {
        address.v4.sin_family = AF_INET;
        memcpy(&address.v4.sin_addr, ip->s6_addr + 12, 4);
    } else {
        address.v6.sin6_addr = *ip;
    }
    return address;
}

bool iccl_socket_route(const struct in6_addr *to, struct in6_addr *from)
{
    union iccl_address address = iccl_address_make(to, 1);
    socklen_t bytes = sizeof address;
    int fd;
    OPEN(fd, socket(address.any.sa_family, SOCK_DGRAM | FLAGS, 0));
    bool found = fd >= 0 && connect(fd, &address.any, bytes) == 0 &&
                 getsockname(fd, &address.any, &bytes) == 0;
    iccl_socket_close(&fd);
    if (found)
        *from = iccl_address_ip(&address.any);
    return found;
}

static uint16_t port_of(const union iccl_address *address)
{
    return ntohs(address->any.sa_family == AF_INET6 ? address->v6.sin6_port : address->v4.sin_port);
}

static int listen_on(union iccl_address address, uint16_t port)
{
    int fd = open_stream(address.any.sa_family);
    if (fd < 0)
        return -1;
    if (address.any.sa_family == AF_INET6)
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    iccl_address_set_port(&address, port);
    if (bind(fd, &address.any, sizeof address) != 0 || listen(fd, INT_MAX) != 0)
        iccl_socket_close(&fd);
    return fd;
}

int iccl_socket_listen(bool loopback_only, uint16_t port)
{
    if (loopback_only)
        return listen_on(iccl_address_loopback(0), port);
    int fd = listen_on((union iccl_address){.v6 = {.sin6_family = AF_INET6}}, port);
    if (fd < 0 && errno == EAFNOSUPPORT)
        fd = listen_on((union iccl_address){.v4 = {.sin_family = AF_INET}}, port);
    return fd;
}

uint16_t iccl_socket_port(int fd)
{
    union iccl_address address = {.v6 = {0}};
    socklen_t bytes = sizeof address;
    getsockname(fd, &address.any, &bytes);
    return port_of(&address);
}

int iccl_socket_accept(int listener)
{
    int fd;
    OPEN(fd, accept4(listener, NULL, NULL, FLAGS));
    return fd;
}

static bool bind_source(int fd, const struct in6_addr *from)
{
    union iccl_address address = iccl_address_make(from, 0);
    /* So that connections to different peers may share a port, as they do without a bind. */
    set_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    return bind(fd, &address.any, sizeof address) == 0;
}

/* On one host a socket may be given the very port that it is aimed at. */
static bool is_looped(int fd, const union iccl_address *address)
{
    union iccl_address own = {.v6 = {0}};
    getsockname(fd, &own.any, &(socklen_t){sizeof own});
    struct in6_addr from = iccl_address_ip(&own.any), to = iccl_address_ip(&address->any);
    return port_of(&own) == port_of(address) && IN6_ARE_ADDR_EQUAL(&from, &to);
}

int iccl_socket_connect(const union iccl_address *address, const struct in6_addr *from,
                        bool small_packets)
{
    int fd = open_stream(address->any.sa_family);
    if (fd < 0)
        return -1;
    /* An address that swallows packets is given up after 31 s, not the usual 127. */
    set_option(fd, IPPROTO_TCP, TCP_SYNCNT, 4);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, 37);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    if (small_packets)
        set_option(fd, IPPROTO_TCP, TCP_MAXSEG, SMALL_SEGMENT_BYTES);
    if ((from && !bind_source(fd, from)) ||
        (connect(fd, &address->any, sizeof *address) != 0 && errno != EINPROGRESS)) {
        iccl_socket_close(&fd);
    } else if (is_looped(fd, address)) {
        iccl_socket_close(&fd);
        errno = EAGAIN;
    }
    return fd;
}

void iccl_socket_outlast_silence(int fd)
{
    /* A day, where the kernel would give up retransmitting after a quarter of an hour. */
    set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, 24 * 60 * 60 * 1000);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 0);
}

/* An abstract name leaves no file behind. */
static int open_named(const char *name, bool claims)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", name);
    int fd = open_stream(AF_UNIX);
    if (fd >= 0 && (claims ? bind : connect)(fd, (struct sockaddr *)&address, sizeof address) != 0)
        iccl_socket_close(&fd);
    return fd;
}

int iccl_socket_claim(const char *name)
{
    return open_named(name, true);
}

int iccl_socket_connect_claimed(const char *name)
{
    return open_named(name, false);
}

int iccl_socket_epoll(void)
{
    int fd;
    OPEN(fd, epoll_create1(EPOLL_CLOEXEC));
    return fd;
}

int iccl_socket_duplicate(int fd)
{
    int copy;
    OPEN(copy, fcntl(fd, F_DUPFD_CLOEXEC, 0));
    return copy;
}

bool iccl_socket_read(int fd, void *data, size_t bytes, size_t *done)
{
    while (*done < bytes) {
        ssize_t moved = recv(fd, (char *)data + *done, bytes - *done, 0);
        if (moved == 0)
            errno = ECONNRESET;
        if (moved > 0)
            *done += (size_t)moved;
        else if (errno != EINTR)
            return errno == EAGAIN;
    }
    return true;
}

bool iccl_socket_write(int fd, const void *data, size_t bytes, size_t *done)
{
    while (*done < bytes) {
        ssize_t moved = send(fd, (const char *)data + *done, bytes - *done, MSG_NOSIGNAL);
        if (moved >= 0)
            *done += (size_t)moved;
        else if (errno != EINTR)
            return errno == EAGAIN;
    }
    return true;
}

int iccl_milliseconds_until(uint64_t deadline)
{
    uint64_t now = iccl_now();
    return deadline <= now ? 0 : (int)iccl_min((deadline - now) / ICCL_MILLISECOND + 1, INT_MAX);
}

bool iccl_socket_wait(int fd, short events, struct iccl_timer *timer)
{
    struct pollfd entry = {.fd = fd, .events = events};
    while (poll(&entry, 1, iccl_milliseconds_until(iccl_now() + iccl_timer_nap(timer))) <= 0) {
        if (iccl_timer_expired(timer)) {
            errno = ETIMEDOUT;
            return false;
        }
    }
    return true;
}

bool iccl_socket_read_all(int fd, void *data, size_t bytes, struct iccl_timer *timer)
{
    size_t done = 0;
    while (iccl_socket_read(fd, data, bytes, &done) && done < bytes)
        if (!iccl_socket_wait(fd, POLLIN, timer))
            break;
    return done == bytes;
}

bool iccl_socket_write_all(int fd, const void *data, size_t bytes, struct iccl_timer *timer)
{
    size_t done = 0;
    while (iccl_socket_write(fd, data, bytes, &done) && done < bytes)
        if (!iccl_socket_wait(fd, POLLOUT, timer))
            break;
    return done == bytes;
}
