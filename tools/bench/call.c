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
    [ICCL_BENCH_SENDRECV] = {"sendrecv", .apart = true},
    [ICCL_BENCH_ALL_GATHER_V] = {"all_gather_v", .recv_blocks = true, .uneven = true},
    [ICCL_BENCH_REDUCE_SCATTER_V] = {"reduce_scatter_v", .send_blocks = true, .reduces = true,
                                     .uneven = true},
    [ICCL_BENCH_ALL_TO_ALL_V] = {"all_to_all_v", .send_blocks = true, .recv_blocks = true,
                                 .uneven = true, .apart = true},
    [ICCL_BENCH_GATHER_V] = {"gather_v", .recv_blocks = true, .to_root = true, .uneven = true},
    [ICCL_BENCH_SCATTER_V] = {"scatter_v", .send_blocks = true, .from_root = true, .uneven = true},
    [ICCL_BENCH_PING_PONG] = {"ping_pong", .apart = true},
    [ICCL_BENCH_BARRIER] = {"barrier", .apart = true},
};

const char *const iccl_bench_type_names[ICCL_TYPES] = {
    "int8",   "int16", "int32",    "int64", "uint8",  "uint16", "uint32",
    "uint64", "half",  "bfloat16", "float", "double", "f8e4m3", "f8e5m2"};

const char *iccl_bench_type_name(infinicclDataType_t type)
{
    return iccl_bench_type_names[iccl_type_index(type)];
}

const char *const iccl_bench_op_names[ICCL_OPS] = {"sum", "prod", "max", "min",
                                                   "avg", "band", "bor", "bxor"};

static bool has_blocks(enum iccl_collective_id id)
{
    return iccl_collectives[id].send_blocks || iccl_collectives[id].recv_blocks;
}

size_t iccl_collective_blocks(enum iccl_collective_id id, int ranks)
{
    return has_blocks(id) ? (size_t)ranks : 1;
}

/* Elements in the first `blocks` uneven blocks. */
static size_t ramp(size_t count, int ranks, size_t blocks)
{
    size_t weight = blocks * (blocks + 1), parts = (size_t)ranks + 1;
    return count / parts * weight + count % parts * weight / parts;
}

struct iccl_block iccl_call_block(const struct iccl_bench_call *call, int ranks, int rank,
                                  int index)
{
    if (!iccl_collectives[call->id].uneven)
        return (struct iccl_block){index * call->count, call->count};
    /* In AllToAllV each rank starts further up the ramp, so that all send and receive as much. */
    size_t start = call->id == ICCL_BENCH_ALL_TO_ALL_V ? rank : 0, step = (start + index) % ranks;
    size_t before = ramp(call->count, ranks, step),
           wrapped = step < start ? call->count * ranks : 0;
    return (struct iccl_block){wrapped + before - ramp(call->count, ranks, start),
                               ramp(call->count, ranks, step + 1) - before};
}

int iccl_ping_pong_partner(int rank, int ranks)
{
    int half = ranks / 2;
    return rank < half ? rank + half : rank < 2 * half ? rank - half : -1;
}

double iccl_collective_bus_factor(enum iccl_collective_id id, int ranks)
{
    double others = (double)(ranks - 1) / ranks;
    if (id == ICCL_BENCH_ALL_REDUCE)
        return 2 * others;
    return has_blocks(id) ? others : 1;
}
