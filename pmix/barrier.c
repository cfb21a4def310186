#include "pmix/barrier.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pmix/socket.h"
#include "pmix/wire.h"

infinicclResult_t iccl_barrier_open(struct iccl_barrier *barrier, uint64_t key, int size)
{
    *barrier = (struct iccl_barrier){.size = size,
                                     .listener = -1,
                                     .is_first = size == 1,
                                     .peers = calloc((size_t)size, sizeof *barrier->peers)};
    snprintf(barrier->name, sizeof barrier->name, "iccl-node-%" PRIx64, key);
    return barrier->peers ? infinicclSuccess : iccl_fail_memory();
}

static infinicclResult_t fail_socket(void)
{
    return iccl_fail(infinicclSystemError, "cannot open a socket to this node's other ranks: %m%s",
                     errno == EMFILE ? "; raise ulimit -n" : "");
}

static bool is_readable(int fd, uint64_t nap)
{
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, iccl_milliseconds_until(iccl_now() + nap)) > 0;
}

/* Any user can reach an abstract socket. The kernel is asked, since fakeroot changes geteuid. */
static void keep_if_ours(struct iccl_barrier *barrier, int fd)
{
    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
        peer.uid == (uid_t)syscall(SYS_geteuid))
        barrier->peers[barrier->count++] = fd;
    else
        iccl_socket_close(&fd);
}

static infinicclResult_t admit(struct iccl_barrier *barrier, uint64_t nap)
{
    if (!is_readable(barrier->listener, nap))
        return infinicclInProgress;
    int fd = iccl_socket_accept(barrier->listener);
    if (fd < 0)
        return iccl_socket_is_exhausted(errno) ? fail_socket() : infinicclInProgress;
    keep_if_ours(barrier, fd);
    if (barrier->count < barrier->size - 1)
        return infinicclInProgress;
    /* The name is free before anyone can come to a next barrier. */
    iccl_socket_close(&barrier->listener);
    for (int i = 0; i < barrier->count; i++)
        iccl_socket_write(barrier->peers[i], "", 1, &(size_t){0});
    return infinicclSuccess;
}

static infinicclResult_t await_admission(struct iccl_barrier *barrier, uint64_t nap)
{
    char byte;
    size_t done = 0;
    if (is_readable(*barrier->peers, nap) && !iccl_socket_read(*barrier->peers, &byte, 1, &done))
        iccl_socket_close(&barrier->peers[--barrier->count]); /* the first has given up */
    return done ? infinicclSuccess : infinicclInProgress;
}

static infinicclResult_t find_first(struct iccl_barrier *barrier)
{
    barrier->listener = iccl_socket_claim(barrier->name);
    barrier->is_first = barrier->listener >= 0;
    if (barrier->is_first)
        return listen(barrier->listener, barrier->size) == 0 ? infinicclInProgress : fail_socket();
    int fd = errno == EADDRINUSE ? iccl_socket_connect_claimed(barrier->name) : -1;
    if (fd < 0 && errno != ECONNREFUSED && errno != EAGAIN)
        return fail_socket();
    if (fd >= 0)
        keep_if_ours(barrier, fd);
    if (!barrier->count)
        iccl_sleep(ICCL_MILLISECOND);
    return infinicclInProgress;
}

infinicclResult_t iccl_barrier_enter(struct iccl_barrier *barrier, uint64_t nap)
{
    if (barrier->size == 1)
        return infinicclSuccess;
    if (barrier->is_first)
        return admit(barrier, nap);
    return barrier->count ? await_admission(barrier, nap) : find_first(barrier);
}

/* One that cannot be served learns so from the end of its connection. */
void iccl_barrier_send(struct iccl_barrier *barrier, const struct iccl_blob *all, int count,
                       struct iccl_timer *timer)
{
    size_t bytes = 0;
    unsigned char *frame = barrier->count ? iccl_result_encode(all, count, &bytes) : NULL;
    for (int i = 0; i < barrier->count; i++)
        if (!frame || !iccl_socket_write_all(barrier->peers[i], frame, bytes, timer))
            shutdown(barrier->peers[i], SHUT_WR);
    free(frame);
}

static bool read_result(int fd, int count, struct iccl_timer *timer, struct iccl_blob **all)
{
    unsigned char head[ICCL_HEADER_BYTES];
    struct iccl_header header;
    if (!iccl_socket_read_all(fd, head, sizeof head, timer) ||
        !iccl_header_decode(head, count, &header))
        return false;
    char *body = malloc(header.bytes + 1);
    bool received =
        body && iccl_socket_read_all(fd, body, header.bytes, timer) &&
        iccl_result_decode((struct iccl_blob){body, header.bytes}, count, all) == infinicclSuccess;
    free(body);
    return received;
}

bool iccl_barrier_receive(struct iccl_barrier *barrier, int count, struct iccl_timer *timer,
                          struct iccl_blob **all)
{
    if (barrier->count && !read_result(*barrier->peers, count, timer, all))
        iccl_socket_close(&barrier->peers[--barrier->count]);
    return barrier->count;
}

/* The others end their half of the connection. When all have, the first ends its own. */
void iccl_barrier_leave(struct iccl_barrier *barrier, uint64_t timeout)
{
    struct iccl_timer timer = iccl_timer_start(timeout);
    if (!barrier->is_first && barrier->count)
        shutdown(*barrier->peers, SHUT_WR);
    for (int i = 0; i < barrier->count; i++)
        if (!iccl_socket_wait(barrier->peers[i], POLLIN, &timer))
            break;
}

void iccl_barrier_close(struct iccl_barrier *barrier)
{
    if (!barrier->peers)
        return;
    iccl_socket_close(&barrier->listener);
    while (barrier->count)
        iccl_socket_close(&barrier->peers[--barrier->count]);
    free(barrier->peers);
    barrier->peers = NULL;
}
