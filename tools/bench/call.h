/* What iccl-bench can time: the collectives, and one call of one of them. */
#ifndef ICCL_BENCH_CALL_H
#define ICCL_BENCH_CALL_H

#include <stdbool.h>

#include "common/util/types.h"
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
    ICCL_BENCH_ALL_GATHER_V,
    ICCL_BENCH_REDUCE_SCATTER_V,
    ICCL_BENCH_ALL_TO_ALL_V,
    ICCL_BENCH_GATHER_V,
    ICCL_BENCH_SCATTER_V,
    ICCL_BENCH_PING_PONG,
    ICCL_BENCH_BARRIER,
    ICCL_BENCH_COLLECTIVES
};

struct iccl_collective {
    const char *name;
    bool send_blocks; /* the input has a block for each rank */
    bool recv_blocks; /* the output has a block from each rank */
    bool reduces;
    bool from_root; /* only the root has input */
    bool to_root;   /* only the root has output */
    bool uneven;    /* the blocks differ in size */
    bool apart;     /* it has no in-place form */
};

extern const struct iccl_collective iccl_collectives[ICCL_BENCH_COLLECTIVES];

struct iccl_bench_call {
    enum iccl_collective_id id;
    infinicclDataType_t type;
    infinicclRedOp_t op; /* Sum if the collective does not reduce */
    int root;
    size_t count; /* elements in a block; their mean, if they are uneven */
    bool in_place;
    char *send, *recv;    /* in place, these overlap as NCCL defines */
    infinicclComm_t comm; /* NULL for the side's own */
};

static inline bool iccl_collective_has_root(enum iccl_collective_id id)
{
    return iccl_collectives[id].from_root || iccl_collectives[id].to_root;
}

/* Blocks in the whole buffer, which is the larger of the input and the output. */
size_t iccl_collective_blocks(enum iccl_collective_id id, int ranks);

/* A block of the whole buffer, in elements. */
struct iccl_block {
    size_t first, count;
};

/* Block `index` as `rank` lays it out. Uneven blocks grow as 1, 2, 3, ... and are packed. */
struct iccl_block iccl_call_block(const struct iccl_bench_call *call, int ranks, int rank,
                                  int index);

/* Whom a rank plays ping-pong with: its like in the other half. -1 for an odd one out. */
int iccl_ping_pong_partner(int rank, int ranks);

/* Bus bandwidth over algorithm bandwidth. */
double iccl_collective_bus_factor(enum iccl_collective_id id, int ranks);

/* As nccl-tests spells them: "float", "sum". */
extern const char *const iccl_bench_type_names[ICCL_TYPES]; /* by iccl_type_index */
extern const char *const iccl_bench_op_names[ICCL_OPS];     /* by iccl_op_index */
const char *iccl_bench_type_name(infinicclDataType_t type);

#endif
