/*
 * A side is a library under measurement: ours, or an MPI. Its functions are collective, and end
 * the process with a message if they fail.
 */
#ifndef ICCL_BENCH_SIDE_H
#define ICCL_BENCH_SIDE_H

#include "tools/bench/call.h"

struct iccl_side {
    char name[80]; /* with the version */
    int rank, ranks;
    bool scatters_to_front; /* ReduceScatter in place leaves its result in block 0 */

    void (*run)(const struct iccl_bench_call *call);
    void (*wait)(void); /* for what `run` has only queued */
    void (*barrier)(void);
    void (*share)(const void *mine, void *all, size_t bytes); /* an allgather of host memory */
    void (*close)(void);
};

/*
 * What an MPI adapter exports, under this name. It initialises MPI, whose `library` is loaded.
 * `side` calls that library directly, and `plain` as any program would, through what is preloaded;
 * if nothing is, it has no `run`.
 */
#define ICCL_ADAPTER_OPEN "iccl_adapter_open"
typedef void iccl_adapter_entry(void *library, struct iccl_side *side, struct iccl_side *plain);

#endif
