/* What iccl-bench can time: the collectives, and one call of one of them. */
#ifndef ICCL_BENCH_CALL_H
#define ICCL_BENCH_CALL_H

#include <stdbool.h>

#include "infiniccl/infiniccl.h"

enum iccl_collective_id {
    ICCL_BENCH_ALL_REDUCE,
    ICCL_BENCH_ALL_GATHER,
    ICCL_BENCH_REDUCE_SCATTER,
    ICCL_BENCH_ALL_TO_ALL,
    ICCL_BENCH_BROADCAST,
    ICCL_BENCH_GRID_COLLECTIVES, /* those above are compared with MPI */
    ICCL_BENCH_REDUCE = ICCL_BENCH_GRID_COLLECTIVES,
    ICCL_BENCH_GATHER,
    ICCL_BENCH_SCATTER,
    ICCL_BENCH_SENDRECV,
    ICCL_BENCH_COLLECTIVES
};

struct iccl_collective {
    const char *name;
    bool send_blocks; /* the input has a block for each rank */
    bool recv_blocks; /* the output has a block from each rank */
    bool reduces;
    bool from_root; /* only the root has input */
    bool to_root;   /* only the root has output */
};

extern const struct iccl_collective iccl_collectives[ICCL_BENCH_COLLECTIVES];

struct iccl_bench_call {
    enum iccl_collective_id id;
    infinicclDataType_t type;
    infinicclRedOp_t op; /* Sum if the collective does not reduce */
    int root;
    size_t count; /* elements in a block */
    bool in_place;
    char *send, *recv; /* in place, these overlap as NCCL defines */
};

static inline bool iccl_collective_has_root(enum iccl_collective_id id)
{
    return iccl_collectives[id].from_root || iccl_collectives[id].to_root;
}

/* Blocks in the whole buffer, which is the larger of the input and the output. */
size_t iccl_collective_blocks(enum iccl_collective_id id, int ranks);

/* Bus bandwidth over algorithm bandwidth. */
double iccl_collective_bus_factor(enum iccl_collective_id id, int ranks);

/* As nccl-tests spells them: "float", "sum". */
extern const char *const iccl_bench_type_names[infinicclNumTypes];
extern const char *const iccl_bench_op_names[infinicclNumOps];

#endif
