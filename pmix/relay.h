/*
 * The server's view of a job: who has come, the round in progress, and what each peer is owed.
 * It writes to peers and never waits. The server reads from them, and opens and closes them.
 *
 * Ranks in the server's own process are "hosted". They learn the outcome of a round only when the
 * others have it, because their process may exit at once and take the server along.
 */
#ifndef ICCL_BOOT_RELAY_H
#define ICCL_BOOT_RELAY_H

#include <sys/queue.h>

#include "pmix/wire.h"

struct iccl_relay_peer {
    TAILQ_ENTRY(iccl_relay_peer) link;
    int fd;

    /* The server's: what is being read. */
    bool admitted;
    unsigned char head[ICCL_HELLO_BYTES]; /* the hello, then each header */
    unsigned char *body;
    size_t head_done, body_done;

    /* The relay's. */
    struct iccl_hello hello;
    bool hosted;
    bool owed;        /* the last result is not all written */
    bool unconfirmed; /* it is not hosted, and has not said that it has the last result */
    size_t result_done, error_done;
};

TAILQ_HEAD(iccl_relay_peers, iccl_relay_peer);

struct iccl_relay {
    struct iccl_relay_peers peers; /* all that are admitted and still connected */
    struct iccl_hello first;
    int arrivals, expected;

    struct iccl_blob *blobs; /* by rank; the data is NULL until that rank has entered the round */
    int entered;

    unsigned char *result;
    size_t result_bytes;
    int unconfirmed;
    bool withheld; /* from the hosted ranks */

    struct iccl_hello leaver; /* the first rank that left; its size is 0 if none has */
    unsigned char error[ICCL_HEADER_BYTES + ICCL_MESSAGE_MAX];
    size_t error_bytes;    /* 0 until the job fails */
    uint64_t linger_until; /* when a failed job stops waiting for latecomers */
    bool error_withheld;
};

void iccl_relay_init(struct iccl_relay *relay);
void iccl_relay_destroy(struct iccl_relay *relay);

/* Adds a peer that has shown the secret. */
void iccl_relay_admit(struct iccl_relay *relay, struct iccl_relay_peer *peer,
                      const struct iccl_hello *hello);

/* Takes over `body`. False if the frame is out of place. */
bool iccl_relay_handle(struct iccl_relay *relay, struct iccl_relay_peer *peer,
                       struct iccl_header header, unsigned char *body);

void iccl_relay_remove(struct iccl_relay *relay, struct iccl_relay_peer *peer);

/* Fails the job with this thread's message, unless it has failed already. */
void iccl_relay_fail(struct iccl_relay *relay, infinicclResult_t code);

/* Whether anyone is still to connect. */
bool iccl_relay_expects_more(const struct iccl_relay *relay);

/* Sends what the events so far have made due. Returns the time by which to call again. */
uint64_t iccl_relay_advance(struct iccl_relay *relay);

/* Goes on writing to a peer whose socket has room again. */
void iccl_relay_write(struct iccl_relay *relay, struct iccl_relay_peer *peer);

#endif
