/* An installation of MPI to compare with: how to load it, and how to launch under it. */
#ifndef ICCL_BENCH_PEER_H
#define ICCL_BENCH_PEER_H

#include <limits.h>

#include "tools/bench/side.h"

struct iccl_bench_peer {
    const struct iccl_mpi_kind *kind;
    const char *spec;   /* as the user wrote it: KIND or KIND:PREFIX */
    const char *prefix; /* NULL for the installation that configure found */
    char library[PATH_MAX];
};

/* The kinds that this build has an adapter for; NULL past the last. */
const char *iccl_peer_kind(int index);

/* Ends the process with a message if `spec` names no usable MPI. */
struct iccl_bench_peer iccl_peer_find(const char *spec);

/* Loads the MPI into this process and initialises it; see iccl_adapter_entry. */
void iccl_peer_open(const struct iccl_bench_peer *peer, struct iccl_side *side,
                    struct iccl_side *plain);

/* Becomes the peer's launcher, which runs `ranks` of `command` on this machine, one to a core. */
_Noreturn void iccl_peer_exec(const struct iccl_bench_peer *peer, int ranks, char *const *command);

#endif
