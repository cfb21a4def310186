#include "backends/native/algorithms/algorithms.h"
#include "common/util/types.h"

/* Up to this many ranks, an empty message between each idle pair is cheaper than a barrier. */
#define FEW_RANKS 4

/* Up to this many peers on other nodes, a message to each costs less than more rounds would. */
#define FEW_PEERS 8

/* NULL unless the call's blocks are so small and so many that they should share messages. */
static iccl_algorithm *choose_combining(const struct iccl_tuning *tuning,
                                        const struct iccl_plan *plan, size_t bytes)
{
    const struct iccl_layout *layout = plan->layout;
    if (plan->parcels || iccl_call_varies(plan->call))
        return NULL;
    const bool has_many_peers = layout->size - layout->fewest > FEW_PEERS;
    const size_t on_node = layout->most > ICCL_LARGE_NODE ? iccl_node_block(tuning) : 0;
    const size_t fitting = iccl_bruck_bytes(tuning) / layout->size;
    /* Forwarding repeats the bytes of an AllToAll or a ReduceScatter, so those gain for less long.
     */
    const bool small = bytes <= iccl_min(has_many_peers ? tuning->message / 4 : on_node, fitting);
    const bool tiny = small && bytes <= (has_many_peers ? tuning->message / 8 : on_node / 2);
    /* An owner holds a piece from each of them, so among very many all pieces are small. */
    bool splintered =
        layout->nodes > FEW_PEERS &&
        tuning->wave / iccl_divide_up(layout->size, layout->fewest) < tuning->message / 2;
    switch (plan->call->kind) {
    case ICCL_ALL_GATHER:
        return small ? iccl_all_gather_bruck : NULL;
    case ICCL_REDUCE_SCATTER:
        return (tiny || splintered) && !plan->deterministic ? iccl_reduce_scatter_by_all_reduce
                                                            : NULL;
    case ICCL_ALL_TO_ALL:
        return tiny ? iccl_all_to_all_bruck : NULL;
    case ICCL_GATHER:
    case ICCL_SCATTER:
        return small ? iccl_rooted_knomial : NULL;
    default:
        return NULL;
    }
}

static iccl_algorithm *choose(const struct iccl_tuning *tuning, const struct iccl_plan *plan)
{
    const struct iccl_layout *layout = plan->layout;
    const struct iccl_call *call = plan->call;
    size_t bytes = call->count * iccl_type_size(call->type), peers = layout->size - 1;
    bool one_node = layout->nodes == 1, small_node = one_node && layout->size <= ICCL_LARGE_NODE;
    if (!bytes && !iccl_call_varies(call))
        return small_node ? iccl_reduce_everywhere : iccl_barrier_tree;
    iccl_algorithm *combining = small_node ? NULL : choose_combining(tuning, plan, bytes);
    if (combining)
        return combining;
    /* A few ranks exchange little sooner in one round, however far apart they are. */
    const bool by_domain = layout->domains.depth && (!small_node || bytes > tuning->shallow);
    bool flat = (one_node && !by_domain) || layout->nodes == layout->size || plan->deterministic;
    /* Between two ranks, one exchange moves the same bytes as two of half the size. Over a network,
     * a long AllReduce still gains from a pipeline in which each reduces only half. */
    bool halves = !one_node && call->kind == ICCL_ALL_REDUCE && bytes > tuning->shard;
    bool one_step = (peers <= 1 && !plan->parcels && !halves) ||
                    (small_node && bytes <= tuning->replicate / peers);
    switch (call->kind) {
    case ICCL_ALL_REDUCE:
        return one_step ? iccl_reduce_everywhere : iccl_reduce_tree;
    case ICCL_REDUCE:
        return one_step ? iccl_direct : iccl_reduce_tree;
    case ICCL_REDUCE_SCATTER:
        return flat ? iccl_reduce_scatter_flat : iccl_reduce_scatter_by_node;
    case ICCL_ALL_GATHER:
        return by_domain ? iccl_all_gather_by_domain : iccl_all_gather_by_node;
    case ICCL_BROADCAST:
        if (small_node && !by_domain)
            return iccl_broadcast_on_node;
        if (!plan->parcels && !one_node &&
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
    schedule->defers =
        iccl_signature_defers(&plan->call->signature) && iccl_kind_has_root(plan->call->kind);
    schedule->algorithm = choose(schedule->tuning, plan);
    schedule->then_barrier =
        !schedule->defers &&
        (schedule->algorithm == iccl_broadcast_tree || schedule->algorithm == iccl_rooted_knomial ||
         (schedule->algorithm == iccl_direct && plan->call->kind != ICCL_ALL_TO_ALL &&
          plan->layout->size > FEW_RANKS));
}

const char *iccl_schedule_name(const struct iccl_schedule *schedule)
{
    static const struct {
        iccl_algorithm *algorithm;
        const char *name;
    } names[] = {
        {iccl_reduce_everywhere, "one-shot"},
        {iccl_barrier_tree, "recursive doubling"},
        {iccl_all_gather_by_node, "hierarchical allgather"},
        {iccl_all_gather_by_domain, "hierarchical allgather"},
        {iccl_direct, "direct"},
        {iccl_direct_sealed, "direct, encoded once"},
        {iccl_broadcast_on_node, "node broadcast"},
        {iccl_broadcast_tree, "pipelined k-ary tree"},
        {iccl_reduce_tree, "recursive halving/doubling"},
        {iccl_reduce_scatter_flat, "direct reduce-scatter"},
        {iccl_reduce_scatter_by_node, "hierarchical reduce-scatter"},
        {iccl_reduce_scatter_by_all_reduce, "allreduce and copy"},
        {iccl_all_gather_bruck, "Bruck"},
        {iccl_all_to_all_bruck, "Bruck"},
        {iccl_rooted_knomial, "k-nomial tree"},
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
