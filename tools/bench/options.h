/* The command line. */
#ifndef ICCL_BENCH_OPTIONS_H
#define ICCL_BENCH_OPTIONS_H

#include "tools/bench/call.h"

#define ICCL_EXIT_USAGE 2
#define ICCL_BENCH_ALL (-1) /* every type, op or root in turn */
#define ICCL_BENCH_SIZES_MAX 16384
#define ICCL_BENCH_PEERS_MAX 16

enum iccl_bench_mode { ICCL_BENCH_SWEEP = 1, ICCL_BENCH_GRID = 2, ICCL_BENCH_COMPARE = 4 };
enum iccl_bench_memory { ICCL_MEMORY_AUTO, ICCL_MEMORY_HOST, ICCL_MEMORY_DEVICE };

struct iccl_bench_options {
    enum iccl_bench_mode mode;
    size_t sizes[ICCL_BENCH_SIZES_MAX]; /* bytes in the whole buffer */
    size_t size_count, largest_size;
    int type;
    bool json;

    /* A sweep of one collective. */
    enum iccl_collective_id collective;
    int op, root, iterations, warmups, checks;
    enum iccl_bench_memory memory;

    /* The comparison with MPI. */
    unsigned collectives; /* a bit for each id */
    int batches, ranks;
    bool in_place;
    const char *peers[ICCL_BENCH_PEERS_MAX];
    int peer_count;
    char **grid_flags; /* the flags that `compare` hands on to `grid`; NULL-terminated */
    char **files;      /* saved results to merge in place of a run; NULL-terminated */
};

/* Exits after --help, --version or a mistake. The result lasts as long as the process. */
const struct iccl_bench_options *iccl_bench_options_parse(int argc, char **argv);

#endif
