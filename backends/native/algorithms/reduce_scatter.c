/*
 * ReduceScatter: the owner of a block reduces all contributions, or one from each node or domain.
 * There its agent has reduced the contributions from inside.
 */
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
    return iccl_max(tuning->wave / iccl_max(pieces, 1) / size, 1);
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

/* The most blocks that a rank is the agent of, in the domains of `depth` and further in. */
static size_t pieces_from(const struct iccl_layout *layout, int depth)
{
    size_t pieces = 0;
    for (; depth <= layout->domains.depth; depth++)
        pieces += iccl_divide_up(layout->size, layout->domains.fewest_ranks[depth]);
    return pieces;
}

/* Where an agent keeps its domain's partial result for `rank`. */
static char *partial(const struct iccl_plan *plan, int depth, int rank, size_t length, size_t slice)
{
    const struct iccl_layout *layout = plan->layout;
    const size_t index = pieces_from(layout, depth + 1) +
                         (size_t)(layout->place[rank] / layout->domains.own[depth].count);
    return plan->scratch + (2 * index + slice % 2) * iccl_min(length, plan->call->count) *
                               iccl_kernel_partial_size(plan->call->type, plan->call->op);
}

/* The agents in the domain of `depth` reduce what its parts have: ranks, or their own agents. */
static void reduce_in_domain(struct iccl_plan *plan, int depth, size_t length, size_t slice)
{
    const struct iccl_layout *layout = plan->layout;
    const struct iccl_call *call = plan->call;
    const struct iccl_places *own = layout->domains.own;
    const bool is_first = depth == layout->domains.depth, is_last = !depth && layout->nodes == 1;
    const size_t size =
        is_first ? iccl_type_size(call->type) : iccl_kernel_partial_size(call->type, call->op);
    struct iccl_places parts[ICCL_PARTS_MAX];
    const int count = is_first ? own[depth].count
                               : iccl_domain_parts(&layout->domains, own[depth], depth + 1, parts);
    for (int rank = 0; rank < layout->size; rank++) {
        const int agent = iccl_layout_agent(layout, own[depth], rank);
        const bool contributes = iccl_layout_agent(layout, own[depth + 1], rank) == layout->rank;
        if (agent != layout->rank && !contributes)
            continue;
        const struct iccl_range part = piece(call, rank, length, slice);
        const char *input = is_first ? call->send + part.offset * size
                                     : partial(plan, depth + 1, rank, length, slice);
        if (agent != layout->rank) {
            iccl_plan_send(plan, agent, ICCL_LANE_PAIR, input, part.count * size);
            continue;
        }
        iccl_plan_reduce(
            plan, is_last ? output(plan, part) : partial(plan, depth, rank, length, slice),
            part.count,
            (is_first ? 0 : ICCL_KERNEL_FROM_PARTIAL) | (is_last ? 0 : ICCL_KERNEL_TO_PARTIAL));
        for (int i = 0; i < count; i++)
            iccl_plan_source(plan,
                             is_first ? layout->order[own[depth].first + i]
                                      : iccl_layout_agent(layout, parts[i], rank),
                             ICCL_LANE_PAIR, input);
    }
}

static void reduce_between_nodes(struct iccl_plan *plan, size_t length, size_t slice)
{
    const struct iccl_layout *layout = plan->layout;
    const struct iccl_call *call = plan->call;
    size_t size = iccl_kernel_partial_size(call->type, call->op);
    for (int i = 1; i < layout->size; i++) {
        int rank = (layout->rank + i) % layout->size;
        if (iccl_layout_agent(layout, layout->domains.own[0], rank) != layout->rank)
            continue;
        struct iccl_step *send =
            iccl_plan_send(plan, rank, ICCL_LANE_PAIR, partial(plan, 0, rank, length, slice),
                           piece(call, rank, length, slice).count * size);
        iccl_code_contribution(plan, send, 1, layout->nodes - 1, true);
    }
    struct iccl_range mine = piece(call, layout->rank, length, slice);
    iccl_plan_reduce(plan, output(plan, mine), mine.count, ICCL_KERNEL_FROM_PARTIAL);
    for (int node = 0; node < layout->nodes; node++)
        iccl_plan_source(plan,
                         iccl_layout_agent(layout, iccl_layout_node(layout, node), layout->rank),
                         ICCL_LANE_PAIR, partial(plan, 0, layout->rank, length, slice));
}

bool iccl_reduce_scatter_by_node(const struct iccl_schedule *schedule, struct iccl_plan *plan,
                                 size_t wave)
{
    const struct iccl_call *call = plan->call;
    const struct iccl_layout *layout = plan->layout;
    size_t size = iccl_kernel_partial_size(call->type, call->op);
    size_t length = iccl_min(slice_length(schedule->tuning, pieces_from(layout, 0), size),
                             iccl_divide_up(2 * schedule->tuning->shard, size));
    size_t slices = iccl_max(iccl_divide_up(call->count, length), 1);
    const size_t on_node = layout->domains.depth + 1;
    /* The oldest slice goes first. */
    if (layout->nodes > 1 && wave >= on_node)
        reduce_between_nodes(plan, length, wave - on_node);
    for (size_t stage = on_node; stage--;)
        if (wave >= stage && wave - stage < slices)
            reduce_in_domain(plan, (int)(on_node - 1 - stage), length, wave - stage);
    return wave + 2 < slices + on_node + (layout->nodes > 1);
}
