#include "backends/compose/compose.h"

#include <stdlib.h>

#include "backends/runner.h"
#include "backends/shape.h"
#include "common/util/types.h"

/* A slot should still be in the cache when it is reduced. */
#define SLOT_MAX (512 * ICCL_KIB)
#define SLOT_MIN (4 * ICCL_KIB)
#define ALL_SLOTS (16 * ICCL_MIB)
/* While a rank receives no more than this, a second call costs more than the bytes it saves. */
#define WHOLE_MAX (32 * ICCL_KIB)
#define LINE ((size_t)64)

/* The arrays that describe a slice, each with an entry for every rank. */
enum { COUNTS, OFFSETS, SEND_COUNTS, SLOT_COUNTS, SLOT_OFFSETS, ARRAYS };

struct compose {
    struct iccl_runner runner;
    iccl_compose_test *needs;
    size_t slot_bytes; /* a slot takes one rank's part of this rank's shard */

    /* Of the collective that runs. */
    bool whole;    /* whoever needs the result reduces all of it */
    size_t length; /* of a slot, in elements */
    struct iccl_call delivery;
    _Alignas(
        max_align_t) char few_slots[2 * ICCL_KIB]; /* for a call so small that a lease would show */
    size_t arrays[];
};

static infinicclResult_t begin(struct iccl_runner_task *task)
{
    struct compose *compose = (struct compose *)task->runner;
    const struct iccl_team *team = compose->runner.backend.team;
    const struct iccl_call *call = task->call;
    if (!iccl_kind_reduces(call->kind) ||
        !(team->settings.deterministic || compose->needs(team, call)))
        return infinicclSuccess;

    const size_t element = iccl_type_size(call->type), size = team->size;
    const bool scatters = call->kind == ICCL_REDUCE_SCATTER;
    compose->length = compose->slot_bytes >> __builtin_ctzl(element);
    compose->whole = !scatters && call->count <= compose->length &&
                     call->count * element * (size - 1) <= WHOLE_MAX;
    /* An empty call takes a wave too, in which ranks that disagree can find out. */
    task->waves = 1;
    if (call->count > compose->length)
        task->waves = iccl_divide_up(call->count, compose->length * (scatters ? 1 : size));
    size_t slot = iccl_min(compose->length, iccl_round_up(call->count, LINE));
    size_t bytes = size * slot * element;
    task->memory = compose->few_slots;
    return iccl_task_prepare(task, team->size + 5, ICCL_LEASE_HOST,
                             bytes > sizeof compose->few_slots ? bytes : 0);
}

/* What `rank` reduces in this wave, as a range of the input. */
static struct iccl_range shard_of(const struct iccl_runner_task *task, int rank)
{
    const struct compose *compose = (struct compose *)task->runner;
    const struct iccl_team *team = compose->runner.backend.team;
    const struct iccl_call *call = task->call;
    struct iccl_range all = iccl_shape_block(team, call, ICCL_INPUT, rank);
    if (call->kind == ICCL_REDUCE_SCATTER)
        return iccl_range_slice(all, compose->length, task->wave);
    if (compose->whole)
        return call->kind == ICCL_ALL_REDUCE || rank == call->root ? all : (struct iccl_range){0};
    struct iccl_range slice = iccl_range_slice(all, compose->length * team->size, task->wave);
    return iccl_range_slice(slice, iccl_round_up(iccl_divide_up(slice.count, team->size), LINE),
                            rank);
}

static void write_wave(struct iccl_runner_task *task)
{
    struct compose *compose = (struct compose *)task->runner;
    struct iccl_backend *inner = compose->runner.parts[0];
    const struct iccl_call *call = task->call;
    const int self = inner->team->rank, size = inner->team->size;
    size_t(*arrays)[size] = (size_t(*)[size])compose->arrays;
    const struct iccl_range own = shard_of(task, self);
    const size_t element = iccl_type_size(call->type), stride = iccl_round_up(own.count, LINE);
    for (int rank = 0; rank < size; rank++) {
        struct iccl_range shard = shard_of(task, rank);
        arrays[COUNTS][rank] = arrays[SEND_COUNTS][rank] = shard.count;
        arrays[OFFSETS][rank] = shard.offset;
        arrays[SLOT_COUNTS][rank] = own.count;
        arrays[SLOT_OFFSETS][rank] = rank * stride;
    }
    arrays[SEND_COUNTS][self] = arrays[SLOT_COUNTS][self] = 0;
    struct iccl_call *exchange = &task->inner, *delivery = &compose->delivery;
    iccl_call_derive(exchange, call, ICCL_ALL_TO_ALL, call->send, task->memory);
    exchange->send_blocks = (struct iccl_blocks){arrays[SEND_COUNTS], arrays[OFFSETS]};
    exchange->recv_blocks = (struct iccl_blocks){arrays[SLOT_COUNTS], arrays[SLOT_OFFSETS]};
    iccl_task_call(task, inner, exchange, 1);

    char *result = task->memory + self * stride * element;
    if (own.count) {
        if (call->kind == ICCL_REDUCE_SCATTER)
            result = call->recv + task->wave * compose->slot_bytes;
        else if (call->kind == ICCL_ALL_REDUCE || self == call->root)
            result = call->recv + own.offset * element;
        iccl_task_reduce(task, result, own.count, task->memory, stride * element, size)[self].data =
            call->send + own.offset * element;
    }
    if (compose->whole || call->kind == ICCL_REDUCE_SCATTER)
        return;

    iccl_call_derive(delivery, call, call->kind == ICCL_REDUCE ? ICCL_GATHER : ICCL_ALL_GATHER,
                     result, call->recv);
    delivery->root = call->root;
    delivery->count = arrays[COUNTS][0]; /* no later shard is longer */
    delivery->recv_blocks = (struct iccl_blocks){arrays[COUNTS], arrays[OFFSETS]};
    iccl_task_fence(task);
    iccl_task_call(task, inner, delivery, 1);
}

infinicclResult_t iccl_compose_wrap(struct iccl_backend *inner, iccl_compose_test *needs,
                                    struct iccl_backend **backend)
{
    static const struct iccl_runner_algorithm composing = {false, begin, write_wave, NULL};
    const size_t size = inner->team->size;
    struct compose *compose = calloc(1, sizeof *compose + ARRAYS * size * sizeof(size_t));
    if (!compose)
        return iccl_fail_memory();
    compose->needs = needs;
    compose->slot_bytes = iccl_min(SLOT_MAX, iccl_round_up(ALL_SLOTS / size, SLOT_MIN));
    compose->runner.parts[0] = inner;
    *backend = &compose->runner.backend;
    return iccl_runner_init(&compose->runner, inner->team, inner->ops->name, &composing);
}
