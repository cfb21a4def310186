/* What the command line asks for. */
#ifndef ICCL_BENCH_OPTIONS_H
#define ICCL_BENCH_OPTIONS_H

#include "tools/bench/call.h"
#include "tools/bench/data.h"
#include "tools/bench/values.h"
#include "tools/common/exit.h"

#define ICCL_BENCH_SIZES_MAX 16384
#define ICCL_BENCH_LIST_MAX 16
#define ICCL_BENCH_PEERS_MAX ICCL_BENCH_LIST_MAX

enum iccl_bench_mode {
    ICCL_BENCH_SWEEP = 1,
    ICCL_BENCH_GRID = 2,
    ICCL_BENCH_COMPARE = 4,
    ICCL_BENCH_PAIRS = 8,
    ICCL_BENCH_CONFIG = 16, /* the command line starts with a flag */
    ICCL_BENCH_CODECS = 32,
    ICCL_BENCH_TUNE = 64,
};

struct iccl_bench_list {
    const char *items[ICCL_BENCH_LIST_MAX];
    int count;
};

struct iccl_bench_options {
    enum iccl_bench_mode mode;
    size_t sizes[ICCL_BENCH_SIZES_MAX]; /* bytes in the whole buffer */
    size_t size_count, largest_size;
    int type, batches;
    bool json, csv, sizes_given, type_given;
    struct iccl_bench_list outputs;

    /* A sweep of one collective. */
    enum iccl_collective_id collective;
    int op, root, iterations, warmups, checks, load;
    enum iccl_bench_memory memory;
    bool stats, overlap, shape_given;
    const char *setting; /* the one whose values take turns, or NULL */
    struct iccl_bench_list values, metrics;
    struct iccl_data_request data;

    /* All pairs. */
    double min_bandwidth; /* GB/s; 0 for none */
    bool every_rank;

    /* bench.yaml. */
    const char *config;
    bool init, sbatch, dry_run;

    /* The comparison with MPI. */
    unsigned collectives; /* a bit for each id */
    int ranks;
    bool in_place, rewrite, intercepted;
    const char *peers[ICCL_BENCH_PEERS_MAX];
    int peer_count;
    char **grid_flags; /* the flags that `compare` hands on to `grid`; NULL-terminated */
    char **files;      /* saved results to merge in place of a run; NULL-terminated */
};

#endif
