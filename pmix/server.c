#include "pmix/server.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "common/util/thread.h"
#include "pmix/relay.h"
#include "pmix/socket.h"

enum { BATCH = 64 };
/* Descriptors may be short for a moment only, as while this process's own rank dials. */
#define EXHAUSTED_PATIENCE ICCL_SECOND
#define EXHAUSTED_PAUSE (5 * ICCL_MILLISECOND)

struct server {
    int epoll, listener;
    struct iccl_keys keys;
    bool standby;
    struct iccl_relay_peers strangers; /* yet to show the secret, oldest first */
    size_t stranger_count, stranger_limit;
    uint64_t exhausted_since; /* or 0 */
    struct iccl_relay relay;
};

/* Closing is not enough while a child that is being spawned holds a copy of the descriptor. */
static void unwatch_and_close(struct server *server, int *fd)
{
    epoll_ctl(server->epoll, EPOLL_CTL_DEL, *fd, NULL);
    iccl_socket_close(fd);
}

static void remove_stranger(struct server *server, struct iccl_relay_peer *peer)
{
    TAILQ_REMOVE(&server->strangers, peer, link);
    server->stranger_count--;
}

static void drop(struct server *server, struct iccl_relay_peer *peer)
{
    if (peer->admitted)
        iccl_relay_remove(&server->relay, peer);
    else
        remove_stranger(server, peer);
    unwatch_and_close(server, &peer->fd);
    free(peer->body);
    free(peer);
}

/* For the first few bytes on a connection, which always fit its buffer. */
static bool write_now(int fd, const void *data, size_t bytes)
{
    size_t done = 0;
    return iccl_socket_write(fd, data, bytes, &done) && done == bytes;
}

/* This and the next return false if the peer is to be dropped. */
static bool read_hello(struct server *server, struct iccl_relay_peer *peer)
{
    if (!iccl_socket_read(peer->fd, peer->head, ICCL_HELLO_BYTES, &peer->head_done))
        return false;
    if (peer->head_done < ICCL_HELLO_BYTES)
        return true;
    struct iccl_hello hello;
    unsigned char reply[ICCL_HEADER_BYTES];
    iccl_header_encode((struct iccl_header){.kind = ICCL_FRAME_ADMITTED}, reply);
    if (!iccl_hello_decode(&server->keys, peer->head, &hello) ||
        !write_now(peer->fd, reply, sizeof reply))
        return false;
    remove_stranger(server, peer);
    peer->admitted = true;
    peer->head_done = 0;
    iccl_relay_admit(&server->relay, peer, &hello);
    return true;
}

static bool read_frames(struct server *server, struct iccl_relay_peer *peer)
{
    for (;;) {
        if (!iccl_socket_read(peer->fd, peer->head, ICCL_HEADER_BYTES, &peer->head_done))
            return false;
        if (peer->head_done < ICCL_HEADER_BYTES)
            return true;
        struct iccl_header header;
        if (!iccl_header_decode(peer->head, 0, &header))
            return false;
        if (!peer->body)
            peer->body = malloc(header.bytes + 1);
        if (!peer->body) {
            iccl_relay_fail(&server->relay, iccl_fail_memory());
            return false;
        }
        if (!iccl_socket_read(peer->fd, peer->body, header.bytes, &peer->body_done))
            return false;
        if (peer->body_done < header.bytes)
            return true;
        unsigned char *body = peer->body;
        peer->body = NULL;
        peer->head_done = peer->body_done = 0;
        if (!iccl_relay_handle(&server->relay, peer, header, body))
            return false;
    }
}

static void serve_peer(struct server *server, struct iccl_relay_peer *peer)
{
    bool alive = peer->admitted || read_hello(server, peer);
    if (alive && peer->admitted) {
        iccl_relay_write(&server->relay, peer);
        alive = read_frames(server, peer);
    }
    if (!alive)
        drop(server, peer);
}

static void greet(struct server *server, int fd)
{
    struct iccl_relay_peer *peer = calloc(1, sizeof *peer);
    if (!peer) {
        iccl_socket_close(&fd);
        return;
    }
    peer->fd = fd;
    TAILQ_INSERT_TAIL(&server->strangers, peer, link);
    server->stranger_count++;
    unsigned char greeting[ICCL_GREETING_BYTES];
    iccl_greeting_encode(&server->keys, server->standby && !server->relay.arrivals, greeting);
    struct epoll_event event = {EPOLLIN | EPOLLOUT | EPOLLET, {.ptr = peer}};
    if (epoll_ctl(server->epoll, EPOLL_CTL_ADD, fd, &event) != 0 ||
        !write_now(fd, greeting, sizeof greeting))
        drop(server, peer);
}

static void stop_listening(struct server *server)
{
    shutdown(server->listener, SHUT_RDWR);
    unwatch_and_close(server, &server->listener);
    for (struct iccl_relay_peer *peer = TAILQ_FIRST(&server->strangers), *next; peer; peer = next) {
        next = TAILQ_NEXT(peer, link);
        drop(server, peer);
    }
}

/* Fails the rendezvous once the shortage has lasted too long. */
static void wait_for_descriptors(struct server *server)
{
    if (iccl_now() - server->exhausted_since < EXHAUSTED_PATIENCE) {
        iccl_sleep(EXHAUSTED_PAUSE);
        return;
    }
    iccl_relay_fail(&server->relay,
                    iccl_fail(infinicclSystemError,
                              "the process that serves the rendezvous cannot take more than %d "
                              "ranks: %m; raise its limit with ulimit -n",
                              server->relay.arrivals));
    server->relay.linger_until = 0;
}

/* The oldest stranger makes room. If that was a slow rank, it connects again. */
static void accept_one(struct server *server)
{
    int fd = iccl_socket_accept(server->listener);
    bool exhausted = fd < 0 && iccl_socket_is_exhausted(errno);
    if (!exhausted)
        server->exhausted_since = 0;
    else if (!server->exhausted_since)
        server->exhausted_since = iccl_now();
    if (exhausted && !server->stranger_count) {
        wait_for_descriptors(server);
    } else if (fd < 0 && errno == EINVAL) {
        stop_listening(server);
    } else if (exhausted || (fd >= 0 && server->stranger_count >= server->stranger_limit)) {
        drop(server, TAILQ_FIRST(&server->strangers));
    }
    if (fd >= 0)
        greet(server, fd);
}

static void destroy(struct server *server)
{
    iccl_relay_destroy(&server->relay);
    iccl_socket_close(&server->listener);
    iccl_socket_close(&server->epoll);
    free(server);
}

static void *serve(void *argument)
{
    struct server *server = argument;
    uint64_t wake = ICCL_NEVER;
    while (server->listener >= 0 || !TAILQ_EMPTY(&server->relay.peers)) {
        struct epoll_event events[BATCH];
        int count = epoll_wait(server->epoll, events, BATCH, iccl_milliseconds_until(wake));
        if (count < 0 && errno != EINTR)
            return NULL; /* The program closed our descriptors, and the numbers may be its own. */
        /* Accepting can drop other peers, so it waits until no event points to one. */
        bool knocked = false;
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr)
                serve_peer(server, events[i].data.ptr);
            else
                knocked = true;
        }
        if (knocked && iccl_relay_expects_more(&server->relay))
            accept_one(server);
        if (server->listener >= 0 && !iccl_relay_expects_more(&server->relay))
            stop_listening(server);
        wake = iccl_relay_advance(&server->relay);
        /* Time has passed, and the relay may have stopped lingering. */
        if (server->listener >= 0 && !iccl_relay_expects_more(&server->relay))
            stop_listening(server);
    }
    destroy(server);
    return NULL;
}

infinicclResult_t iccl_server_start(int listener, const struct iccl_keys *keys, bool standby)
{
    struct server *server = calloc(1, sizeof *server);
    if (!server) {
        iccl_socket_close(&listener);
        return iccl_fail_memory();
    }
    server->listener = listener;
    server->keys = *keys;
    server->standby = standby;
    server->stranger_limit = iccl_socket_stranger_limit();
    TAILQ_INIT(&server->strangers);
    iccl_relay_init(&server->relay);
    server->epoll = iccl_socket_epoll();
    struct epoll_event event = {EPOLLIN, {.ptr = NULL}};
    pthread_t thread;
    if (server->epoll >= 0 && epoll_ctl(server->epoll, EPOLL_CTL_ADD, listener, &event) == 0 &&
        iccl_thread_start(&thread, "iccl-rendezvous", serve, server)) {
        pthread_detach(thread);
        return infinicclSuccess;
    }
    iccl_error_record("cannot start the rendezvous: %m");
    destroy(server);
    return infinicclSystemError;
}
