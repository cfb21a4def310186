/*
 * AllGather: each block enters each node and each domain once, through its agent there. The agent
 * in an innermost domain broadcasts it.
 */
#include "backends/native/algorithms/algorithms.h"
#include "backends/native/algorithms/coding.h"
#include "common/util/types.h"

struct piece {
    const char *from; /* where this rank reads it */
    char *to;
    size_t bytes;
};

static struct piece piece(const struct iccl_plan *plan, int rank, size_t length, size_t slice)
{
    const struct iccl_call *call = plan->call;
    size_t size = iccl_type_size(call->type);
    struct iccl_range block = iccl_call_block(call, &call->recv_blocks, rank);
    struct iccl_range part = iccl_range_slice(block, length, slice);
    char *to = call->recv + part.offset * size;
    bool own = rank == plan->layout->rank;
    return (struct piece){own ? call->send + (part.offset - block.offset) * size : to, to,
                          part.count * size};
}

static void between_nodes(struct iccl_plan *plan, size_t length, size_t slice)
{
    const struct iccl_layout *layout = plan->layout;
    struct piece mine = piece(plan, layout->rank, length, slice);
    if (plan->parcels) {
        iccl_plan_seal(plan, mine.from, mine.to, mine.bytes, 1, plan->parcels);
        mine.from = mine.to;
    }
    for (int i = 1; i < layout->nodes; i++) {
        int agent = iccl_layout_agent(
            layout, iccl_layout_node(layout, (layout->node + i) % layout->nodes), layout->rank);
        iccl_plan_deliver(plan, agent, mine.from, mine.bytes, plan->parcels);
    }
    for (int rank = 0; rank < layout->size; rank++) {
        if (rank != layout->rank &&
            iccl_layout_agent(layout, layout->domains.own[0], rank) == layout->rank) {
            struct piece theirs = piece(plan, rank, length, slice);
            iccl_plan_recv(plan, rank, ICCL_LANE_PAIR, theirs.to, theirs.bytes);
        }
    }
}

/* From the agents one depth further out to those in the domains of `depth`. */
static void into_domains(struct iccl_plan *plan, int depth, size_t length, size_t slice)
{
    const struct iccl_layout *layout = plan->layout;
    const struct iccl_places *own = layout->domains.own;
    struct iccl_places parts[ICCL_PARTS_MAX];
    const int count = iccl_domain_parts(&layout->domains, own[depth - 1], depth, parts);
    for (int rank = 0; rank < layout->size; rank++) {
        const int outer = iccl_layout_agent(layout, own[depth - 1], rank);
        if (outer != layout->rank && iccl_layout_agent(layout, own[depth], rank) != layout->rank)
            continue;
        const struct piece part = piece(plan, rank, length, slice);
        if (outer != layout->rank)
            iccl_plan_recv(plan, outer, ICCL_LANE_PAIR, part.to, part.bytes);
        for (int i = 0; outer == layout->rank && i < count; i++) {
            const int inner = iccl_layout_agent(layout, parts[(i + layout->local) % count], rank);
            if (inner != outer)
                iccl_plan_deliver(plan, inner, plan->parcels ? part.to : part.from, part.bytes,
                                  NULL);
        }
    }
}

static void within_domain(struct iccl_plan *plan, int depth, size_t length, size_t slice)
{
    const struct iccl_layout *layout = plan->layout;
    const struct iccl_places own = layout->domains.own[depth];
    for (int sending = 1; sending >= 0 && own.count > 1; sending--) {
        for (int rank = 0; rank < layout->size; rank++) {
            int agent = own.count == layout->size ? rank : iccl_layout_agent(layout, own, rank);
            if ((agent == layout->rank) != sending)
                continue;
            struct piece part = piece(plan, rank, length, slice);
            if (sending)
                iccl_plan_bcast(plan, iccl_bcast_lane(depth), plan->parcels ? part.to : part.from,
                                part.bytes);
            else
                iccl_plan_recv(plan, agent, iccl_bcast_lane(depth), part.to, part.bytes);
        }
    }
}

/* A pipeline whose stages are the network, the domains down to `depth`, and the broadcasts. */
static bool gather(const struct iccl_schedule *schedule, struct iccl_plan *plan, size_t wave,
                   int depth)
{
    const struct iccl_layout *layout = plan->layout;
    const struct iccl_call *call = plan->call;
    size_t length = call->count, slices = 1;
    const size_t lag = (layout->nodes > 1 && layout->nodes < layout->size) + (size_t)depth;
    if (lag || plan->parcels) {
        length = iccl_divide_up(2 * schedule->tuning->shard, iccl_type_size(call->type));
        slices = iccl_max(iccl_divide_up(call->count, length), 1);
    }
    if (wave < slices && layout->nodes > 1)
        between_nodes(plan, length, wave);
    for (int stage = 1; stage <= depth; stage++) {
        const size_t first = lag - depth + stage - 1;
        if (wave >= first && wave - first < slices)
            into_domains(plan, stage, length, wave - first);
    }
    if (wave >= lag)
        within_domain(plan, depth, length, wave - lag);
    if (wave < slices && !plan->parcels) {
        struct piece mine = piece(plan, layout->rank, length, wave);
        iccl_plan_copy(plan, mine.from, mine.to, mine.bytes);
    }
    return wave + 1 < slices + lag;
}

bool iccl_all_gather_by_node(const struct iccl_schedule *schedule, struct iccl_plan *plan,
                             size_t wave)
{
    return gather(schedule, plan, wave, 0);
}

bool iccl_all_gather_by_domain(const struct iccl_schedule *schedule, struct iccl_plan *plan,
                               size_t wave)
{
    return gather(schedule, plan, wave, plan->layout->domains.depth);
}
