/* AllGather: each block crosses the network once for each node, where its agent broadcasts it. */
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
        int agent = iccl_layout_agent(layout, (layout->node + i) % layout->nodes, layout->rank);
        iccl_plan_deliver(plan, agent, mine.from, mine.bytes, plan->parcels);
    }
    for (int rank = 0; rank < layout->size; rank++) {
        if (rank != layout->rank && iccl_layout_agent(layout, layout->node, rank) == layout->rank) {
            struct piece theirs = piece(plan, rank, length, slice);
            iccl_plan_recv(plan, rank, ICCL_LANE_PAIR, theirs.to, theirs.bytes);
        }
    }
}

static void on_node(struct iccl_plan *plan, size_t length, size_t slice)
{
    const struct iccl_layout *layout = plan->layout;
    for (int sending = 1; sending >= 0 && layout->local_count > 1; sending--) {
        for (int rank = 0; rank < layout->size; rank++) {
            int agent = layout->nodes == 1 ? rank : iccl_layout_agent(layout, layout->node, rank);
            if ((agent == layout->rank) != sending)
                continue;
            struct piece part = piece(plan, rank, length, slice);
            if (sending)
                iccl_plan_node_bcast(plan, plan->parcels ? part.to : part.from, part.bytes)
                    ->may_cma = true;
            else
                iccl_plan_recv(plan, agent, ICCL_LANE_NODE_BCAST, part.to, part.bytes);
        }
    }
}

bool iccl_all_gather_by_node(const struct iccl_schedule *schedule, struct iccl_plan *plan,
                             size_t wave)
{
    const struct iccl_layout *layout = plan->layout;
    const struct iccl_call *call = plan->call;
    size_t length = call->count, slices = 1;
    size_t lag = layout->nodes > 1 && layout->nodes < layout->size;
    if (lag || plan->parcels) {
        length = iccl_divide_up(2 * schedule->tuning->shard, iccl_type_size(call->type));
        slices = iccl_max(iccl_divide_up(call->count, length), 1);
    }
    if (wave < slices && layout->nodes > 1)
        between_nodes(plan, length, wave);
    if (wave >= lag)
        on_node(plan, length, wave - lag);
    if (wave < slices && !plan->parcels) {
        struct piece mine = piece(plan, layout->rank, length, wave);
        iccl_plan_copy(plan, mine.from, mine.to, mine.bytes);
    }
    return wave + 1 < slices + lag;
}
