/*
 * The simulated network behind collectives.c: a ring in shared memory for each pair of ranks. The
 * memory has no name, and is reached through /proc, so it spans test nodes and leaves nothing.
 */
#ifndef ICCL_TESTS_STANDIN_FABRIC_H
#define ICCL_TESTS_STANDIN_FABRIC_H

#include <stdint.h>

#include "tests/standins/standin.h"

enum { MOST_RANKS = 16 };
enum outcome {
    FINE,
    PENDING,
    BAD_ID,
    DUPLICATE_GPU,
    HIDDEN_PEER,
    SEVERAL_STREAMS,
    RUINED_CAPTURE,
    LOST_LINK,
    ABORTED
};

struct ticket {
    int pid, descriptor;
};

/* If the two ends of a transfer differ in size, it never ends. */
struct transfer {
    int peer;
    bool sending, collective; /* collectives travel apart from Sends */
    char *data;
    size_t bytes, done;
};

struct fabric;

bool fabric_make(struct ticket *ticket);
/* `gpu` names the rank's device. With `hides`, it cannot reach the other devices of its host. */
enum outcome fabric_open(struct ticket ticket, int rank, int size, const char *host,
                         const char *gpu, bool hides, struct fabric **fabric);
/* Blocks until all have come. */
enum outcome fabric_join(struct fabric *fabric);

/* A connection is made at its first use, once all its ranks have offered it. */
struct connection {
    enum connection_kind { TO_PEER, FROM_PEER, RING, TREE, CONNECTION_KINDS } kind;
    int peer;
};
void fabric_offer(struct fabric *fabric, struct connection connection);
bool fabric_has_offered(const struct fabric *fabric, struct connection connection);
enum outcome fabric_connect(const struct fabric *fabric, struct connection connection);

/* Runs all at once, in order for each peer. A send ends only when its last byte was received. */
enum outcome fabric_run(struct fabric *fabric, struct transfer *transfers, int count);
/* From any thread: ends this rank's waits. The other ranks are not told. */
void fabric_abort(struct fabric *fabric);
void fabric_leave(struct fabric *fabric);

#endif
