/*
 * The simulated network behind collectives.c: a ring in shared memory for each pair of ranks. The
 * memory has no name, and is reached through /proc, so it spans test nodes and leaves nothing.
 */
#ifndef ICCL_TESTS_STANDIN_FABRIC_H
#define ICCL_TESTS_STANDIN_FABRIC_H

#include <stdint.h>

#include "tests/standins/standin.h"

enum { MOST_RANKS = 16 };
enum outcome { FINE, BAD_ID, DUPLICATE_GPU, MISMATCH, ABORTED };

struct ticket {
    int pid, descriptor;
};

/* Both ends of a transfer must give the same label and size. */
struct transfer {
    int peer;
    bool sending, collective; /* collectives travel apart from Sends */
    uint64_t label;
    char *data;
    size_t bytes, done;
};

struct fabric;

bool fabric_make(struct ticket *ticket);
/* Blocks until all have come. `gpu` names the rank's host and device. */
enum outcome fabric_join(struct ticket ticket, int rank, int size, const char *gpu,
                         struct fabric **fabric);
/* Two ranks' first Send and Recv connect them, once each has offered. */
void fabric_offer(struct fabric *fabric, int peer, bool sending);
void fabric_await_offer(const struct fabric *fabric, int peer, bool sending);
/* Runs all at once, in order for each peer. A send ends only when its last byte was received. */
enum outcome fabric_run(struct fabric *fabric, struct transfer *transfers, int count);
/* From any thread: ends this rank's runs. The other ranks are not told. */
void fabric_abort(struct fabric *fabric);
void fabric_leave(struct fabric *fabric);

#endif
