/* ReduceScatter: the owner of a block reduces all contributions, or one from each node. */
#include "backends/native/algorithms/algorithms.h"
#include "backends/native/algorithms/coding.h"
#include "common/util/types.h"
#include "devices/cpu/kernels/kernels.h"

/* Slice `index` of the block that `rank` will own, as a range of the send buffer. */
static struct iccl_range piece(const struct iccl_call *call, int rank, size_t length, size_t index)
{
    return iccl_range_slice(iccl_call_block(call, &call->send_blocks, rank), length, index);
}

static char *output(const struct iccl_plan *plan, struct iccl_range part)
{
    const struct iccl_call *call = plan->call;
    size_t start = iccl_call_block(call, &call->send_blocks, plan->layout->rank).offset;
    return call->recv + (part.offset - start) * iccl_type_size(call->type);
}

/* Elements in a slice, if a rank holds `pieces` of them at once. */
static size_t slice_length(const struct iccl_tuning *tuning, size_t pieces, size_t size)
{
    return iccl_max(tuning->wave / pieces / size, 1);
}

bool iccl_reduce_scatter_flat(const struct iccl_schedule *schedule, struct iccl_plan *plan,
                              size_t wave)
{
    const struct iccl_call *call = plan->call;
    const int self = plan->layout->rank, ranks = plan->layout->size;
    size_t size = iccl_type_size(call->type);
    size_t length = plan->layout->nodes == 1 || ranks == 2
                        ? call->count
                        : slice_length(schedule->tuning, ranks, size);

    for (int i = 1; i < ranks; i++) {
        int peer = self + i < ranks ? self + i : self + i - ranks;
        struct iccl_range part = piece(call, peer, length, wave);
        struct iccl_step *send = iccl_plan_send(plan, peer, ICCL_LANE_PAIR,
                                                call->send + part.offset * size, part.count * size);
        iccl_code_contribution(plan, send, 1, ranks - 1, false);
    }
    struct iccl_range mine = piece(call, self, length, wave);
    iccl_plan_reduce(plan, output(plan, mine), mine.count, 0);
    for (int rank = 0; rank < ranks; rank++)
        iccl_plan_source(plan, rank, ICCL_LANE_PAIR, call->send + mine.offset * size);
    return (wave + 1) * length < call->count;
}

/* Where an agent keeps its node's partial result for `rank`. */
static char *partial(const struct iccl_plan *plan, int rank, size_t length, size_t slice)
{
    const struct iccl_layout *layout = plan->layout;
    size_t slot = 2 * (size_t)(layout->place[rank] / layout->local_count) + slice % 2;
    return plan->scratch + slot * iccl_min(length, plan->call->count) *
                               iccl_kernel_partial_size(plan->call->type, plan->call->op);
}

static void reduce_on_node(struct iccl_plan *plan, size_t length, size_t slice)
{
    const struct iccl_layout *layout = plan->layout;
    const struct iccl_call *call = plan->call;
    size_t size = iccl_type_size(call->type);
    for (int rank = 0; rank < layout->size; rank++) {
        struct iccl_range part = piece(call, rank, length, slice);
        const char *input = call->send + part.offset * size;
        int agent = iccl_layout_agent(layout, layout->node, rank);
        if (agent != layout->rank) {
            iccl_plan_send(plan, agent, ICCL_LANE_PAIR, input, part.count * size);
            continue;
        }
        iccl_plan_reduce(plan, partial(plan, rank, length, slice), part.count,
                         ICCL_KERNEL_TO_PARTIAL);
        for (int i = 0; i < layout->local_count; i++)
            iccl_plan_source(plan, iccl_layout_rank(layout, layout->node, i), ICCL_LANE_PAIR,
                             input);
    }
}

static void reduce_between_nodes(struct iccl_plan *plan, size_t length, size_t slice)
{
    const struct iccl_layout *layout = plan->layout;
    const struct iccl_call *call = plan->call;
    size_t size = iccl_kernel_partial_size(call->type, call->op);
    for (int i = 1; i < layout->size; i++) {
        int rank = (layout->rank + i) % layout->size;
        if (iccl_layout_agent(layout, layout->node, rank) != layout->rank)
            continue;
        struct iccl_step *send =
            iccl_plan_send(plan, rank, ICCL_LANE_PAIR, partial(plan, rank, length, slice),
                           piece(call, rank, length, slice).count * size);
        iccl_code_contribution(plan, send, 1, layout->nodes - 1, true);
    }
    struct iccl_range mine = piece(call, layout->rank, length, slice);
    iccl_plan_reduce(plan, output(plan, mine), mine.count, ICCL_KERNEL_FROM_PARTIAL);
    for (int node = 0; node < layout->nodes; node++)
        iccl_plan_source(plan, iccl_layout_agent(layout, node, layout->rank), ICCL_LANE_PAIR,
                         partial(plan, layout->rank, length, slice));
}

bool iccl_reduce_scatter_by_node(const struct iccl_schedule *schedule, struct iccl_plan *plan,
                                 size_t wave)
{
    const struct iccl_call *call = plan->call;
    size_t pieces = iccl_divide_up(plan->layout->size, plan->layout->fewest);
    size_t size = iccl_kernel_partial_size(call->type, call->op);
    size_t length = iccl_min(slice_length(schedule->tuning, pieces, size),
                             iccl_divide_up(2 * schedule->tuning->shard, size));
    size_t slices = iccl_max(iccl_divide_up(call->count, length), 1);
    if (wave)
        reduce_between_nodes(plan, length, wave - 1);
    if (wave < slices)
        reduce_on_node(plan, length, wave);
    return wave < slices;
}
