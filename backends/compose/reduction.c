#include "backends/compose/reduction.h"

#include <stdlib.h>

#include "common/util/types.h"

/* A slot should still be in the cache when it is reduced. */
#define SLOT_MAX (512 * ICCL_KIB)
#define SLOT_MIN (4 * ICCL_KIB)
#define ALL_SLOTS (16 * ICCL_MIB)
/* While a rank receives no more than this, a second step costs more than the bytes that it saves.
 */
#define WHOLE_MAX (32 * ICCL_KIB)
#define LINE ((size_t)64)

infinicclResult_t iccl_reduction_init(struct iccl_reduction *reduction,
                                      const struct iccl_team *team)
{
    size_t size = team->size;
    reduction->team = team;
    reduction->kernels = iccl_kernel_set(0);
    reduction->slot_bytes = iccl_min(SLOT_MAX, iccl_round_up(ALL_SLOTS / size, SLOT_MIN));
    reduction->slots = aligned_alloc(SLOT_MIN, size * reduction->slot_bytes);
    reduction->sources = calloc(size, sizeof *reduction->sources);
    reduction->counts = calloc(5 * size, sizeof(size_t));
    if (!reduction->slots || !reduction->sources || !reduction->counts)
        return iccl_fail_memory();
    reduction->offsets = reduction->counts + size;
    reduction->slot_counts = reduction->counts + 2 * size;
    reduction->slot_offsets = reduction->counts + 3 * size;
    reduction->send_counts = reduction->counts + 4 * size;
    return infinicclSuccess;
}

void iccl_reduction_release(struct iccl_reduction *reduction)
{
    free(reduction->slots);
    free(reduction->sources);
    free(reduction->counts);
}

void iccl_reduction_begin(struct iccl_reduction *reduction, const struct iccl_call *call)
{
    size_t element = iccl_type_size(call->type), size = reduction->team->size;
    bool scatters = call->kind == ICCL_REDUCE_SCATTER;
    reduction->call = call;
    reduction->whole = !scatters && call->count * element <= WHOLE_MAX / iccl_max(size - 1, 1) &&
                       call->count * element <= reduction->slot_bytes;
    reduction->length = reduction->slot_bytes / element;
    reduction->slice = 0;
    /* An empty call takes a step too, in which ranks that disagree can find out. */
    reduction->slices =
        iccl_max(iccl_divide_up(call->count, reduction->length * (scatters ? 1 : size)), 1);
    reduction->exchanged = false;
}

/* What `rank` reduces in this slice, as a range of the send buffer. */
static struct iccl_range block_of(const struct iccl_reduction *reduction, int rank)
{
    const struct iccl_call *call = reduction->call;
    size_t size = reduction->team->size;
    if (call->kind == ICCL_REDUCE_SCATTER)
        return iccl_range_slice(iccl_call_block(call, &call->send_blocks, rank), reduction->length,
                                reduction->slice);
    struct iccl_range all = {0, call->count};
    if (reduction->whole)
        return call->kind == ICCL_ALL_REDUCE || rank == call->root ? all : (struct iccl_range){0};
    struct iccl_range slice = iccl_range_slice(all, reduction->length * size, reduction->slice);
    return iccl_range_slice(slice, iccl_round_up(iccl_divide_up(slice.count, size), LINE), rank);
}

static struct iccl_call *begin_step(struct iccl_reduction *reduction, enum iccl_kind kind)
{
    const struct iccl_call *call = reduction->call;
    reduction->step = (struct iccl_call){
        .kind = kind, .type = call->type, .stream = call->stream, .signature = call->signature};
    return &reduction->step;
}

static const struct iccl_call *exchange(struct iccl_reduction *reduction)
{
    const struct iccl_team *team = reduction->team;
    size_t own = block_of(reduction, team->rank).count;
    for (int rank = 0; rank < team->size; rank++) {
        struct iccl_range block = block_of(reduction, rank);
        reduction->counts[rank] = reduction->send_counts[rank] = block.count;
        reduction->offsets[rank] = block.offset;
        reduction->slot_counts[rank] = own;
        reduction->slot_offsets[rank] = rank * iccl_round_up(own, LINE);
    }
    reduction->send_counts[team->rank] = reduction->slot_counts[team->rank] = 0;
    struct iccl_call *step = begin_step(reduction, ICCL_ALL_TO_ALL);
    step->send = reduction->call->send;
    step->recv = reduction->slots;
    step->send_blocks = (struct iccl_blocks){reduction->send_counts, reduction->offsets};
    step->recv_blocks = (struct iccl_blocks){reduction->slot_counts, reduction->slot_offsets};
    return step;
}

/* Returns where the reduced block lies. */
static char *reduce(struct iccl_reduction *reduction)
{
    const struct iccl_call *call = reduction->call;
    const struct iccl_team *team = reduction->team;
    size_t element = iccl_type_size(call->type), offset = reduction->offsets[team->rank];
    char *result = reduction->slots + reduction->slot_offsets[team->rank] * element;
    if (!reduction->counts[team->rank])
        return result;
    if (call->kind == ICCL_REDUCE_SCATTER)
        result = call->recv + reduction->slice * reduction->slot_bytes;
    else if (call->kind == ICCL_ALL_REDUCE || team->rank == call->root)
        result = call->recv + offset * element;
    for (int rank = 0; rank < team->size; rank++)
        reduction->sources[rank] = reduction->slots + reduction->slot_offsets[rank] * element;
    reduction->sources[team->rank] = call->send + offset * element;
    reduction->kernels->kernels[call->type][call->op][0](result, reduction->sources, team->size,
                                                         reduction->counts[team->rank], team->size);
    return result;
}

static const struct iccl_call *deliver(struct iccl_reduction *reduction, const char *block)
{
    const struct iccl_call *call = reduction->call;
    struct iccl_call *step =
        begin_step(reduction, call->kind == ICCL_REDUCE ? ICCL_GATHER : ICCL_ALL_GATHER);
    step->root = call->root;
    step->count = reduction->counts[0]; /* no later block is longer */
    step->send = block;
    step->recv = call->recv;
    step->recv_blocks = (struct iccl_blocks){reduction->counts, reduction->offsets};
    return step;
}

const struct iccl_call *iccl_reduction_next(struct iccl_reduction *reduction)
{
    if (reduction->exchanged) {
        const char *block = reduce(reduction);
        reduction->exchanged = false;
        reduction->slice++;
        if (!reduction->whole && reduction->call->kind != ICCL_REDUCE_SCATTER)
            return deliver(reduction, block);
    }
    if (reduction->slice == reduction->slices)
        return NULL;
    reduction->exchanged = true;
    return exchange(reduction);
}
