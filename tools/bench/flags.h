/* The table of flags, and the texts of --help and --version. */
#ifndef ICCL_BENCH_FLAGS_H
#define ICCL_BENCH_FLAGS_H

#include "tools/bench/options.h"

#define ICCL_BENCH_VERSUS (ICCL_BENCH_GRID | ICCL_BENCH_COMPARE)

/* The key of a flag with a short form is its letter. */
enum iccl_flag_key {
    FLAG_SIZES = 256,
    FLAG_JSON,
    FLAG_VERSION,
    FLAG_MEMORY,
    FLAG_MPI,
    FLAG_COLLECTIVES,
    FLAG_IN_PLACE,
    FLAG_REWRITE,
    FLAG_INTERCEPTED,
    FLAG_BATCHES,
    FLAG_CSV,
    FLAG_OUTPUT,
    FLAG_STATS,
    FLAG_OVERLAP,
    FLAG_LOAD,
    FLAG_COMPRESS,
    FLAG_VARY,
    FLAG_PATTERN,
    FLAG_DATA,
    FLAG_DATA_HEADER,
    FLAG_DATA_ORDER,
    FLAG_DATA_OFFSETS,
    FLAG_METRIC,
    FLAG_MIN_BANDWIDTH,
    FLAG_EVERY_RANK,
    FLAG_CONFIG,
    FLAG_INIT,
    FLAG_SBATCH,
    FLAG_DRY_RUN,
    FLAG_KEYS
};

struct iccl_flag {
    int key, modes;
    const char *name, *argument, *help;
};

/*
 * Hands each flag of `argv` to `apply`, and returns the index of the first other word. Exits after
 * --help, --version or a flag that the mode does not have.
 */
int iccl_flags_scan(int argc, char **argv, enum iccl_bench_mode mode,
                    void (*apply)(const struct iccl_flag *flag, const char *text));

#endif
