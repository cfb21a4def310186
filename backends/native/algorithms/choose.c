#include "backends/native/algorithms/algorithms.h"
#include "lib/util/types.h"

/* Up to this many ranks, an empty message between each idle pair is cheaper than a barrier. */
#define FEW_RANKS 4

const struct iccl_tuning iccl_default_tuning = {
    .replicate = 16 * ICCL_KIB,
    .shallow = 16 * ICCL_KIB,
    .least_shard = 2 * ICCL_KIB,
    .shard = 256 * ICCL_KIB,
    .wave = 4 * ICCL_MIB,
    .direct_bcast = 32 * ICCL_KIB,
};

static iccl_algorithm *choose(const struct iccl_tuning *tuning, const struct iccl_plan *plan)
{
    const struct iccl_layout *layout = plan->layout;
    const struct iccl_call *call = plan->call;
    size_t bytes = call->count * iccl_type_size(call->type), peers = layout->size - 1;
    if (!bytes && !iccl_call_varies(call))
        return iccl_barrier_tree;

    bool one_node = layout->nodes == 1;
    bool flat = one_node || layout->nodes == layout->size || plan->deterministic;
    /* Between two ranks, one exchange moves the same bytes as two of half the size. */
    bool one_step =
        (peers <= 1 && !plan->parcels) || (one_node && bytes <= tuning->replicate / peers);
    switch (call->kind) {
    case ICCL_ALL_REDUCE:
        return one_step ? iccl_reduce_everywhere : iccl_reduce_tree;
    case ICCL_REDUCE:
        return one_step ? iccl_direct : iccl_reduce_tree;
    case ICCL_REDUCE_SCATTER:
        return flat ? iccl_reduce_scatter_flat : iccl_reduce_scatter_by_node;
    case ICCL_ALL_GATHER:
        return iccl_all_gather_by_node;
    case ICCL_BROADCAST:
        if (one_node)
            return iccl_broadcast_on_node;
        if (!plan->parcels &&
            (peers == 1 || (layout->size <= FEW_RANKS && bytes <= tuning->direct_bcast)))
            return iccl_direct;
        return iccl_broadcast_tree;
    default:
        return plan->parcels && call->part && call->part->replicated ? iccl_direct_sealed
                                                                     : iccl_direct;
    }
}

void iccl_schedule_begin(struct iccl_schedule *schedule, const struct iccl_plan *plan)
{
    schedule->wave = 0;
    schedule->algorithm = choose(schedule->tuning, plan);
    schedule->then_barrier =
        schedule->algorithm == iccl_broadcast_tree ||
        (schedule->algorithm == iccl_direct && plan->call->kind != ICCL_ALL_TO_ALL &&
         plan->layout->size > FEW_RANKS);
}

const char *iccl_schedule_name(const struct iccl_schedule *schedule)
{
    static const struct {
        iccl_algorithm *algorithm;
        const char *name;
    } names[] = {
        {iccl_reduce_everywhere, "reduce everywhere"},
        {iccl_barrier_tree, "barrier tree"},
        {iccl_all_gather_by_node, "gather by node"},
        {iccl_direct, "direct"},
        {iccl_direct_sealed, "direct sealed"},
        {iccl_broadcast_on_node, "broadcast on node"},
        {iccl_broadcast_tree, "broadcast tree"},
        {iccl_reduce_tree, "reduce tree"},
        {iccl_reduce_scatter_flat, "scatter flat"},
        {iccl_reduce_scatter_by_node, "scatter by node"},
    };
    for (size_t i = 0; i < ICCL_LENGTH(names); i++)
        if (names[i].algorithm == schedule->algorithm)
            return names[i].name;
    return NULL;
}

void iccl_schedule_next(struct iccl_schedule *schedule, struct iccl_plan *plan)
{
    iccl_plan_clear(plan);
    if (schedule->algorithm(schedule, plan, schedule->wave++))
        return;
    schedule->algorithm = schedule->then_barrier ? iccl_barrier_tree : NULL;
    schedule->then_barrier = false;
    schedule->wave = 0;
}
