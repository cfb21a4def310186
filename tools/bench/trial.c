#include "tools/bench/trial.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/util/clock.h"
#include "common/util/macros.h"
#include "common/util/types.h"
#include "tools/bench/ours.h"
#include "tools/bench/pattern.h"

#define PIECE_BYTES (ICCL_PATTERN_PERIOD * sizeof(uint64_t))

static char *allocate(size_t bytes, bool device)
{
    void *memory = NULL;
    if (device)
        ICCL_MUST(infinicclMemAlloc(&memory, bytes));
    else if (bytes <= (size_t)sysconf(_SC_PHYS_PAGES) / 2 * (size_t)sysconf(_SC_PAGESIZE))
        memory = malloc(bytes);
    if (!memory)
        errx(EXIT_FAILURE, "no memory for two buffers of %zu bytes; ask for a smaller size", bytes);
    return memory;
}

struct iccl_buffers iccl_buffers_make(size_t bytes, bool device)
{
    bytes = iccl_max(bytes, 1);
    return (struct iccl_buffers){allocate(bytes, device), allocate(bytes, device), device};
}

void iccl_buffers_free(struct iccl_buffers *buffers)
{
    if (buffers->device) {
        ICCL_MUST(infinicclMemFree(buffers->input));
        ICCL_MUST(infinicclMemFree(buffers->output));
    } else {
        free(buffers->input);
        free(buffers->output);
    }
}

struct iccl_trial iccl_trial_make(const struct iccl_side *side, struct iccl_bench_call call,
                                  const struct iccl_buffers *buffers)
{
    const struct iccl_collective *shape = &iccl_collectives[call.id];
    size_t own_block = iccl_call_block(&call, side->ranks, side->rank, side->rank).first *
                       iccl_type_size(call.type);
    call.send = call.in_place ? buffers->output : buffers->input;
    call.recv = buffers->output;
    if (call.in_place && shape->recv_blocks && !shape->send_blocks)
        call.send += own_block;
    if (call.in_place && shape->send_blocks && !shape->recv_blocks && !side->scatters_to_front)
        call.recv += own_block;
    return (struct iccl_trial){side, call};
}

size_t iccl_trial_bytes(const struct iccl_trial *trial)
{
    return iccl_collective_blocks(trial->call.id, trial->side->ranks) * trial->call.count *
           iccl_type_size(trial->call.type);
}

size_t iccl_trial_input_count(const struct iccl_trial *trial, int rank)
{
    const struct iccl_bench_call *call = &trial->call;
    const struct iccl_collective *shape = &iccl_collectives[call->id];
    int ranks = trial->side->ranks;
    if (shape->from_root && rank != call->root)
        return 0;
    return shape->send_blocks ? call->count * ranks
                              : iccl_call_block(call, ranks, rank, rank).count;
}

int iccl_trial_parts(const struct iccl_trial *trial)
{
    const struct iccl_collective *shape = &iccl_collectives[trial->call.id];
    int rank = trial->side->rank, ranks = trial->side->ranks;
    if (shape->to_root && rank != trial->call.root)
        return 0;
    if (trial->call.id == ICCL_BENCH_PING_PONG)
        return iccl_ping_pong_partner(rank, ranks) >= 0;
    return shape->recv_blocks ? ranks : 1;
}

struct iccl_trial_part iccl_trial_part(const struct iccl_trial *trial, int index)
{
    const struct iccl_bench_call *call = &trial->call;
    const struct iccl_collective *shape = &iccl_collectives[call->id];
    int rank = trial->side->rank, ranks = trial->side->ranks;
    int source = shape->reduces                     ? ICCL_PATTERN_REDUCED
                 : shape->recv_blocks               ? index
                 : shape->from_root                 ? call->root
                 : call->id == ICCL_BENCH_PING_PONG ? iccl_ping_pong_partner(rank, ranks)
                                                    : (rank + ranks - 1) % ranks;
    struct iccl_block block = iccl_call_block(call, ranks, rank, shape->recv_blocks ? index : rank);
    size_t at = shape->recv_blocks ? block.first : 0;
    size_t first = shape->send_blocks ? iccl_call_block(call, ranks, source, rank).first : 0;
    return (struct iccl_trial_part){call->recv + at * iccl_type_size(call->type), block.count,
                                    source, first};
}

/* A stretch of a buffer, and one period of what belongs there. */
struct region {
    char *start;
    size_t count, size;
    unsigned char *piece; /* the caller frees it */
};

static struct region region_make(const struct iccl_pattern *pattern, int rank, size_t first,
                                 char *start, size_t count)
{
    size_t size = iccl_type_size(pattern->type), period = iccl_min(count, ICCL_PATTERN_PERIOD);
    struct region region = {start, count, size, zeroed(period, size)};
    iccl_pattern_write(pattern, rank, first, period, region.piece);
    return region;
}

static void region_store(const struct region *region)
{
    for (size_t at = 0; at < region->count; at += ICCL_PATTERN_PERIOD) {
        size_t count = iccl_min(region->count - at, ICCL_PATTERN_PERIOD);
        ICCL_MUST(infinicclMemcpy(region->start + at * region->size, region->piece,
                                  count * region->size));
    }
}

/* Compares bits, so that a NaN cannot pass. */
static uint64_t region_count_wrong(const struct region *region)
{
    static unsigned char found[PIECE_BYTES];
    uint64_t wrong = 0;
    for (size_t at = 0; at < region->count; at += ICCL_PATTERN_PERIOD) {
        size_t bytes = iccl_min(region->count - at, ICCL_PATTERN_PERIOD) * region->size;
        ICCL_MUST(infinicclMemcpy(found, region->start + at * region->size, bytes));
        if (memcmp(found, region->piece, bytes) == 0)
            continue;
        for (size_t i = 0; i < bytes; i += region->size)
            wrong += memcmp(found + i, region->piece + i, region->size) != 0;
    }
    return wrong;
}

static struct region output_region(const struct iccl_trial *trial,
                                   const struct iccl_pattern *pattern, int index)
{
    struct iccl_trial_part part = iccl_trial_part(trial, index);
    return region_make(pattern, part.source, part.first, part.start, part.count);
}

/*
 * Each load has data of its own and inverts every bit of the right output, so that neither a stale
 * result nor an unwritten element can pass.
 */
static struct iccl_pattern load(const struct iccl_trial *trial)
{
    static uint32_t loads;
    const struct iccl_bench_call *call = &trial->call;
    const struct iccl_collective *shape = &iccl_collectives[call->id];
    int rank = trial->side->rank, ranks = trial->side->ranks;
    struct iccl_pattern pattern =
        iccl_pattern_make(call->type, shape->reduces ? call->op : infinicclMax, ranks, ++loads);

    for (int block = 0; block < iccl_trial_parts(trial); block++) {
        struct region output = output_region(trial, &pattern, block);
        for (size_t i = 0; i < iccl_min(output.count, ICCL_PATTERN_PERIOD) * output.size; i++)
            output.piece[i] ^= 0xff;
        region_store(&output);
        free(output.piece);
    }
    struct region input =
        region_make(&pattern, rank, 0, call->send, iccl_trial_input_count(trial, rank));
    region_store(&input);
    free(input.piece);
    return pattern;
}

void iccl_trial_load(const struct iccl_trial *trial)
{
    load(trial);
}

/* Folds the others' values into this rank's own, which so survives a faulty library. */
static uint64_t combine(const struct iccl_side *side, uint64_t mine, bool add)
{
    uint64_t *all = zeroed(side->ranks, sizeof *all), result = mine;
    side->share(&mine, all, sizeof mine);
    for (int rank = 0; rank < side->ranks; rank++)
        if (rank != side->rank)
            result = add ? result + all[rank] : (all[rank] > result ? all[rank] : result);
    free(all);
    return result;
}

uint64_t iccl_trial_check(const struct iccl_trial *trial)
{
    const struct iccl_bench_call *call = &trial->call;
    struct iccl_pattern pattern = load(trial);
    trial->side->run(call);
    trial->side->wait();

    uint64_t wrong = 0;
    for (int block = 0; block < iccl_trial_parts(trial); block++) {
        struct region output = output_region(trial, &pattern, block);
        wrong += region_count_wrong(&output);
        free(output.piece);
    }
    return iccl_trial_tally(trial, wrong, "");
}

uint64_t iccl_trial_tally(const struct iccl_trial *trial, uint64_t wrong, const char *remark)
{
    const struct iccl_bench_call *call = &trial->call;
    if (wrong)
        warnx("rank %d has %" PRIu64 " wrong after %s of %zu bytes of %s, %s, by %s%s",
              trial->side->rank, wrong, iccl_collectives[call->id].name, iccl_trial_bytes(trial),
              iccl_bench_type_name(call->type), call->in_place ? "in place" : "out of place",
              trial->side->name, remark);
    return combine(trial->side, wrong, true);
}

static void repeat(const struct iccl_trial *trial, int calls, bool rotate_root)
{
    struct iccl_bench_call call = trial->call;
    for (int i = 0; i < calls; i++) {
        trial->side->run(&call);
        if (rotate_root && ++call.root == trial->side->ranks)
            call.root = 0;
    }
    trial->side->wait();
}

void iccl_trial_repeat(const struct iccl_trial *trial, int calls)
{
    repeat(trial, calls, false);
}

double iccl_trial_time(const struct iccl_trial *trial, int warmups, int calls, bool rotate_root)
{
    repeat(trial, warmups, rotate_root);
    trial->side->barrier();
    uint64_t start = iccl_now();
    repeat(trial, calls, rotate_root);
    uint64_t elapsed = iccl_now() - start;
    return (double)combine(trial->side, elapsed, false) / ICCL_MICROSECOND / calls;
}

double iccl_bench_largest(const struct iccl_side *side, double mine)
{
    double *all = zeroed(side->ranks, sizeof *all);
    side->share(&mine, all, sizeof mine);
    for (int rank = 0; rank < side->ranks; rank++)
        mine = all[rank] > mine ? all[rank] : mine;
    free(all);
    return mine;
}
