/* Broadcast: a pipelined tree of nodes, and one cast on each node. */
#include "backends/native/algorithms/algorithms.h"
#include "backends/native/algorithms/coding.h"
#include "lib/util/types.h"

#define SMALL_FAN_OUT 8

bool iccl_broadcast_on_node(const struct iccl_schedule *schedule, struct iccl_plan *plan,
                            size_t wave)
{
    (void)schedule, (void)wave;
    const struct iccl_call *call = plan->call;
    const struct iccl_layout *layout = plan->layout;
    size_t bytes = call->count * iccl_type_size(call->type);
    bool is_root = layout->rank == call->root;
    /* The others' empty casts travel while the root's data does. */
    if (layout->size > 1)
        iccl_plan_cast(plan, call->send, is_root ? bytes : 0)->lend = true;
    for (int rank = 0; rank < layout->size; rank++)
        if (rank != layout->rank)
            iccl_plan_recv(plan, rank, ICCL_LANE_CAST, call->recv, rank == call->root ? bytes : 0);
    if (is_root)
        iccl_plan_copy(plan, call->send, call->recv, bytes);
    return false;
}

/* The rank that speaks for the node at `place` in the tree, where the root's node is at 0. */
static int speaker(const struct iccl_plan *plan, int place)
{
    const struct iccl_layout *layout = plan->layout;
    int root = plan->call->root;
    return place ? iccl_layout_rank(layout, (layout->node_of[root] + place) % layout->nodes, 0)
                 : root;
}

bool iccl_broadcast_tree(const struct iccl_schedule *schedule, struct iccl_plan *plan, size_t wave)
{
    const struct iccl_call *call = plan->call;
    const struct iccl_layout *layout = plan->layout;
    struct iccl_range all = {0, call->count * iccl_type_size(call->type)};
    size_t length = 2 * schedule->tuning->shard, slices = iccl_divide_up(all.count, length);
    /* A chain sends each byte once, but needs a slice for each node to fill it. */
    int fan_out = all.count <= schedule->tuning->direct_bcast ? SMALL_FAN_OUT
                  : slices >= (size_t)layout->nodes           ? 1
                                                              : 2;
    int place = (layout->node - layout->node_of[call->root] + layout->nodes) % layout->nodes;
    struct iccl_range part = iccl_range_slice(all, length, wave);

    if (layout->rank != speaker(plan, place)) {
        iccl_plan_recv(plan, speaker(plan, place), ICCL_LANE_CAST, call->recv + part.offset,
                       part.count);
        return wave + 1 < slices;
    }
    size_t lag = place > 0;
    if (wave >= lag) {
        struct iccl_range out = iccl_range_slice(all, length, wave - lag);
        struct iccl_parcel *parcel = plan->parcels ? &plan->parcels[(wave - lag) % 2] : NULL;
        const char *from = (place || parcel ? call->recv : call->send) + out.offset;
        if (parcel && !place)
            iccl_plan_seal(plan, call->send + out.offset, call->recv + out.offset, out.count, 1,
                           parcel);
        for (int i = 1; i <= fan_out && place * fan_out + i < layout->nodes; i++)
            iccl_plan_deliver(plan, speaker(plan, place * fan_out + i), from, out.count, parcel);
        if (layout->local_count > 1)
            iccl_plan_cast(plan, from, out.count)->lend = true;
        iccl_plan_copy(plan, from, call->recv + out.offset, out.count);
    }
    if (place && wave < slices)
        iccl_plan_recv(plan, speaker(plan, (place - 1) / fan_out), ICCL_LANE_PAIR,
                       call->recv + part.offset, part.count)
            ->parcel = plan->parcels ? &plan->parcels[wave % 2] : NULL;
    return wave + 1 < slices + lag;
}
