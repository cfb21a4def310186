#include "tools/bench/call.h"

const struct iccl_collective iccl_collectives[ICCL_BENCH_COLLECTIVES] = {
    [ICCL_BENCH_ALL_REDUCE] = {"all_reduce", .reduces = true},
    [ICCL_BENCH_ALL_GATHER] = {"all_gather", .recv_blocks = true},
    [ICCL_BENCH_REDUCE_SCATTER] = {"reduce_scatter", .send_blocks = true, .reduces = true},
    [ICCL_BENCH_ALL_TO_ALL] = {"all_to_all", .send_blocks = true, .recv_blocks = true},
    [ICCL_BENCH_BROADCAST] = {"broadcast", .from_root = true},
    [ICCL_BENCH_REDUCE] = {"reduce", .reduces = true, .to_root = true},
    [ICCL_BENCH_GATHER] = {"gather", .recv_blocks = true, .to_root = true},
    [ICCL_BENCH_SCATTER] = {"scatter", .send_blocks = true, .from_root = true},
    [ICCL_BENCH_SENDRECV] = {.name = "sendrecv"},
};

const char *const iccl_bench_type_names[infinicclNumTypes] = {
    "int8",   "int16",  "int32", "int64",    "uint8", "uint16",
    "uint32", "uint64", "half",  "bfloat16", "float", "double"};

const char *const iccl_bench_op_names[infinicclNumOps] = {"sum", "prod", "max", "min", "avg"};

static bool has_blocks(enum iccl_collective_id id)
{
    return iccl_collectives[id].send_blocks || iccl_collectives[id].recv_blocks;
}

size_t iccl_collective_blocks(enum iccl_collective_id id, int ranks)
{
    return has_blocks(id) ? (size_t)ranks : 1;
}

double iccl_collective_bus_factor(enum iccl_collective_id id, int ranks)
{
    double others = (double)(ranks - 1) / ranks;
    if (id == ICCL_BENCH_ALL_REDUCE)
        return 2 * others;
    return has_blocks(id) ? others : 1;
}
