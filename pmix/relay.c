#include "pmix/relay.h"

#include <stdlib.h>
#include <string.h>

#include "pmix/socket.h"

/* How long a job that failed before all had come waits to tell the rest why. */
#define LINGER (ICCL_BOOT_INQUIRY / 2)

void iccl_relay_init(struct iccl_relay *relay)
{
    memset(relay, 0, sizeof *relay);
    TAILQ_INIT(&relay->peers);
}

static void clear_round(struct iccl_relay *relay)
{
    for (int rank = 0; relay->blobs && rank < relay->first.size; rank++) {
        free((void *)relay->blobs[rank].data);
        relay->blobs[rank].data = NULL;
    }
    relay->entered = 0;
}

void iccl_relay_destroy(struct iccl_relay *relay)
{
    clear_round(relay);
    free(relay->blobs);
    free(relay->result);
}

/* A write that fails needs no handling: the server's next read finds the connection closed. */
void iccl_relay_write(struct iccl_relay *relay, struct iccl_relay_peer *peer)
{
    if (peer->owed && !(peer->hosted && relay->withheld)) {
        iccl_socket_write(peer->fd, relay->result, relay->result_bytes, &peer->result_done);
        peer->owed = peer->result_done < relay->result_bytes;
    }
    if (!peer->owed && !(peer->hosted && relay->error_withheld))
        iccl_socket_write(peer->fd, relay->error, relay->error_bytes, &peer->error_done);
}

static void write_all(struct iccl_relay *relay)
{
    for (struct iccl_relay_peer *peer = TAILQ_FIRST(&relay->peers); peer;
         peer = TAILQ_NEXT(peer, link))
        iccl_relay_write(relay, peer);
}

void iccl_relay_fail(struct iccl_relay *relay, infinicclResult_t code)
{
    if (relay->error_bytes)
        return;
    size_t bytes = strlen(iccl_error_message());
    iccl_header_encode((struct iccl_header){ICCL_FRAME_ERROR, code, bytes}, relay->error);
    memcpy(relay->error + ICCL_HEADER_BYTES, iccl_error_message(), bytes);
    relay->error_bytes = ICCL_HEADER_BYTES + bytes;
    relay->linger_until = iccl_now() + LINGER;
    relay->error_withheld = true;
    write_all(relay);
}

static void enter(struct iccl_relay *relay, int rank, const void *data, size_t bytes)
{
    relay->blobs[rank] = (struct iccl_blob){data, bytes};
    relay->entered++;
}

static infinicclResult_t join(struct iccl_relay *relay, const struct iccl_hello *hello)
{
    if (!relay->blobs) {
        relay->first = *hello;
        relay->blobs = calloc((size_t)hello->size, sizeof *relay->blobs);
        if (!relay->blobs)
            return iccl_fail_memory();
    }
    const struct iccl_hello *first = &relay->first;
    if (hello->size != first->size)
        return iccl_fail(infinicclInvalidUsage,
                         "rank %d on %s says that there are %d ranks, but rank %d on %s says %d; "
                         "give every rank the same count",
                         first->rank, first->node, first->size, hello->rank, hello->node,
                         hello->size);
    const char *other = relay->blobs[hello->rank].data;
    if (other)
        return iccl_fail(infinicclInvalidUsage,
                         "rank %d was claimed twice, on %s and on %s; give each its own rank",
                         hello->rank, other, hello->node);
    char *node = strdup(hello->node);
    if (!node)
        return iccl_fail_memory();
    enter(relay, hello->rank, node, strlen(node));
    return infinicclSuccess;
}

void iccl_relay_admit(struct iccl_relay *relay, struct iccl_relay_peer *peer,
                      const struct iccl_hello *hello)
{
    peer->hello = *hello;
    peer->hosted = hello->process == iccl_socket_process();
    TAILQ_INSERT_TAIL(&relay->peers, peer, link);
    relay->arrivals++;
    if (hello->size > relay->expected)
        relay->expected = hello->size;
    infinicclResult_t result = relay->error_bytes ? infinicclSuccess : join(relay, hello);
    if (result != infinicclSuccess)
        iccl_relay_fail(relay, result);
}

static void confirm(struct iccl_relay *relay, struct iccl_relay_peer *peer)
{
    relay->unconfirmed -= peer->unconfirmed;
    peer->unconfirmed = false;
}

static void release_result(struct iccl_relay *relay)
{
    relay->withheld = false;
    write_all(relay);
}

static bool is_missing(const void *context, int rank)
{
    const struct iccl_relay *relay = context;
    return !relay->blobs[rank].data;
}

static void give_up(struct iccl_relay *relay, const struct iccl_relay_peer *peer, uint64_t timeout)
{
    char missing[ICCL_RANK_LIST_MAX];
    if (peer->hosted && peer->owed)
        release_result(relay);
    /* If the rank is not in this round, its result crossed this frame. */
    else if (!relay->error_bytes && !is_missing(relay, peer->hello.rank) &&
             iccl_ranks_list(relay->first.size, is_missing, relay, missing))
        iccl_relay_fail(relay, iccl_boot_fail_late(missing, timeout));
    relay->linger_until = 0;
}

bool iccl_relay_handle(struct iccl_relay *relay, struct iccl_relay_peer *peer,
                       struct iccl_header header, unsigned char *body)
{
    if (header.kind == ICCL_FRAME_BLOB && !relay->error_bytes && !peer->owed &&
        !peer->unconfirmed && is_missing(relay, peer->hello.rank)) {
        enter(relay, peer->hello.rank, body, header.bytes);
        return true;
    }
    free(body);
    switch (header.kind) {
    case ICCL_FRAME_BLOB:
        return relay->error_bytes != 0;
    case ICCL_FRAME_RECEIVED:
        confirm(relay, peer);
        return !peer->owed;
    case ICCL_FRAME_GIVE_UP:
        give_up(relay, peer, header.value);
        return true;
    default:
        return false;
    }
}

void iccl_relay_remove(struct iccl_relay *relay, struct iccl_relay_peer *peer)
{
    TAILQ_REMOVE(&relay->peers, peer, link);
    confirm(relay, peer);
    if (!relay->leaver.size)
        relay->leaver = peer->hello;
}

bool iccl_relay_expects_more(const struct iccl_relay *relay)
{
    if (relay->error_bytes && iccl_now() >= relay->linger_until)
        return false;
    return !relay->arrivals || relay->arrivals < relay->expected;
}

static void complete_round(struct iccl_relay *relay)
{
    free(relay->result);
    relay->result = iccl_result_encode(relay->blobs, relay->first.size, &relay->result_bytes);
    clear_round(relay);
    if (!relay->result) {
        iccl_relay_fail(relay, iccl_fail_memory());
        return;
    }
    for (struct iccl_relay_peer *peer = TAILQ_FIRST(&relay->peers); peer;
         peer = TAILQ_NEXT(peer, link)) {
        peer->owed = true;
        peer->result_done = 0;
        peer->unconfirmed = !peer->hosted;
        relay->unconfirmed += peer->unconfirmed;
    }
    relay->withheld = true;
    write_all(relay);
}

uint64_t iccl_relay_advance(struct iccl_relay *relay)
{
    /* To leave between rounds is how every job ends, and a fault only if another round begins. */
    if (!relay->error_bytes && relay->entered && relay->leaver.size)
        iccl_relay_fail(relay, iccl_fail(infinicclRemoteError,
                                         "rank %d on %s died or left during start-up; see its "
                                         "output for the cause",
                                         relay->leaver.rank, relay->leaver.node));
    if (!relay->error_bytes && relay->entered && relay->entered == relay->first.size)
        complete_round(relay);
    if (relay->withheld && !relay->unconfirmed)
        release_result(relay);
    if (!relay->error_withheld)
        return ICCL_NEVER;
    if (iccl_now() < relay->linger_until && (relay->withheld || iccl_relay_expects_more(relay)))
        return relay->linger_until;
    relay->error_withheld = false;
    release_result(relay);
    return ICCL_NEVER;
}
