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
#include <sys/un.h>
#include <unistd.h>

#include "common/util/text.h"

#define FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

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
    begin_open();
    int fd = end_open(socket(family, SOCK_STREAM | FLAGS, 0));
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
    begin_open();
    return end_open(accept4(listener, NULL, NULL, FLAGS));
}

int iccl_socket_connect(const union iccl_address *address)
{
    int fd = open_stream(address->any.sa_family);
    if (fd < 0)
        return -1;
    /* An address that swallows packets is given up after 31 s, not the usual 127. */
    set_option(fd, IPPROTO_TCP, TCP_SYNCNT, 4);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 2);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 4);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    if (connect(fd, &address->any, sizeof *address) != 0 && errno != EINPROGRESS) {
        iccl_socket_close(&fd);
    } else if (iccl_socket_port(fd) == port_of(address)) {
        /* On one host this socket has connected to itself. */
        iccl_socket_close(&fd);
        errno = EAGAIN;
    }
    return fd;
}

void iccl_socket_stop_probing(int fd)
{
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 0);
}

int iccl_socket_claim(const char *name)
{
    /* An abstract name leaves no file behind. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", name);
    int fd = open_stream(AF_UNIX);
    if (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) != 0)
        iccl_socket_close(&fd);
    return fd;
}

int iccl_socket_epoll(void)
{
    begin_open();
    return end_open(epoll_create1(EPOLL_CLOEXEC));
}

int iccl_socket_duplicate(int fd)
{
    begin_open();
    return end_open(fcntl(fd, F_DUPFD_CLOEXEC, 0));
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
