/*
 * AllReduce, Reduce and Barrier. On the way down a tree, each level's owners reduce what all its
 * members hold: a shard each, or everything where latency counts. On the way up they hand back the
 * result. Each value is reduced in one order, so all ranks get the same bits.
 */
#include "backends/native/algorithms/algorithms.h"
#include "backends/native/algorithms/coding.h"
#include "common/util/types.h"
#include "devices/cpu/kernels/kernels.h"

#define SHARD_ALIGNMENT 64 /* elements, so that owners share no cache line */
#define FEW_NEIGHBOURS 4

struct walk {
    struct iccl_plan *plan;
    const struct iccl_tree *tree;
    struct iccl_level top; /* the tree's first level, with the owners that this size deserves */
    const char *send;
    char *recv;
    size_t count, slice;
    size_t size, partial_size;
    int replicate_from; /* from this level on, every owner reduces everything */
    bool to_root;
};

static const struct iccl_level *level_at(const struct walk *walk, int depth)
{
    return depth ? &walk->tree->levels[depth] : &walk->top;
}

/* With one owner the two are the same, and a shard can be broadcast. */
static bool replicates(const struct walk *walk, int depth)
{
    return depth >= walk->replicate_from && level_at(walk, depth)->owners > 1;
}

static size_t shard_length(const struct walk *walk, int depth, size_t count)
{
    size_t length = iccl_divide_up(count, level_at(walk, depth)->owners);
    if (replicates(walk, depth))
        return count;
    return length < 4 * SHARD_ALIGNMENT ? length : iccl_round_up(length, SHARD_ALIGNMENT);
}

static struct iccl_range shard(const struct walk *walk, int depth, struct iccl_range range,
                               int owner)
{
    if (replicates(walk, depth))
        return range;
    return iccl_range_slice(range, shard_length(walk, depth, range.count), owner);
}

/* What this rank holds of a slice when it enters a level. */
static struct iccl_range held(const struct walk *walk, int depth, size_t slice)
{
    struct iccl_range range =
        iccl_range_slice((struct iccl_range){0, walk->count}, walk->slice, slice);
    for (int above = 0; above < depth; above++)
        range = shard(walk, above, range, level_at(walk, above)->index);
    return range;
}

/* The partial results that leave a level. One slice is written while the one before is read. */
static char *partials(const struct walk *walk, int depth, size_t slice)
{
    char *at = walk->plan->scratch;
    size_t count = iccl_min(walk->slice, walk->count);
    for (int level = 0;; level++) {
        count = shard_length(walk, level, count);
        size_t bytes = iccl_round_up(count * walk->partial_size, 64);
        if (level == depth)
            return at + slice % 2 * bytes;
        at += 2 * bytes;
    }
}

/* Where element `offset` of the result goes. Off a Reduce's root it only passes through. */
static char *result(const struct walk *walk, size_t slice, size_t offset)
{
    const struct iccl_plan *plan = walk->plan;
    if (!walk->to_root || plan->layout->rank == plan->call->root)
        return walk->recv + offset * walk->size;
    size_t room = shard_length(walk, 0, iccl_min(walk->slice, walk->count));
    size_t place = slice % (walk->tree->depth + 1) * room + offset - held(walk, 1, slice).offset;
    return plan->scratch + ICCL_SCRATCH_BYTES / 2 + place * walk->size;
}

/* The contributions get half of the bound, and the result the other half. */
static bool is_coded(const struct walk *walk, int depth)
{
    return walk->count && walk->plan->parcels && !level_at(walk, depth)->on_node;
}

static void go_down(const struct walk *walk, int depth, size_t slice)
{
    struct iccl_plan *plan = walk->plan;
    const struct iccl_level *level = level_at(walk, depth);
    struct iccl_range range = held(walk, depth, slice);
    size_t size = depth ? walk->partial_size : walk->size;
    const char *input = depth ? partials(walk, depth - 1, slice) : walk->send + range.offset * size;

    int first_send = plan->step_count;
    for (int i = 1; i <= level->owners; i++) {
        int owner = (level->index + i) % level->owners;
        struct iccl_range part = shard(walk, depth, range, owner);
        if (owner == level->index)
            continue;
        struct iccl_step *send =
            iccl_plan_send(plan, iccl_level_member(level, owner), ICCL_LANE_PAIR,
                           input + (part.offset - range.offset) * size, part.count * size);
        if (is_coded(walk, depth))
            iccl_code_contribution(plan, send, 0.5, level->count - 1, depth > 0);
    }
    if (level->index >= level->owners)
        return;

    struct iccl_range mine = shard(walk, depth, range, level->index);
    bool last = depth == walk->tree->depth - 1;
    char *output = last ? result(walk, slice, mine.offset) : partials(walk, depth, slice);
    int form = (depth ? ICCL_KERNEL_FROM_PARTIAL : 0) | (last ? 0 : ICCL_KERNEL_TO_PARTIAL);
    struct iccl_step *step = iccl_plan_reduce(plan, output, mine.count, form);
    if (replicates(walk, depth) && output == input) {
        step->first_guard = first_send;
        step->guards = level->owners - 1;
    }
    for (int i = 0; i < level->count; i++)
        iccl_plan_source(plan, iccl_level_member(level, i), ICCL_LANE_PAIR,
                         input + (mine.offset - range.offset) * size);
}

/* At the top of a Reduce, all but the root get an empty message. */
static bool wants_result(const struct walk *walk, int depth, int rank)
{
    return depth || !walk->to_root || rank == walk->plan->call->root;
}

static bool serves(const struct walk *walk, int depth, int owner, int member)
{
    int owners = level_at(walk, depth)->owners;
    return replicates(walk, depth) ? member >= owners && member % owners == owner : member != owner;
}

static void go_up(const struct walk *walk, int depth, size_t slice)
{
    struct iccl_plan *plan = walk->plan;
    const struct iccl_level *level = level_at(walk, depth);
    /* What came down through a domain's groups goes back to all its ranks at once. */
    const struct iccl_level domain = iccl_layout_domain_level(plan->layout, 1);
    const bool has_groups = walk->tree->inner > 1;
    if (depth && depth < walk->tree->inner)
        return;
    if (has_groups && !depth)
        level = &domain;
    struct iccl_range range = held(walk, depth, slice);
    const bool bcasts =
        !depth && level->on_node && (!walk->to_root || has_groups) && !replicates(walk, depth);
    const enum iccl_lane lane =
        bcasts ? iccl_bcast_lane(walk->tree->inner ? plan->layout->domains.depth : 0)
               : ICCL_LANE_PAIR;

    if (level->index < level->owners) {
        struct iccl_range mine = shard(walk, depth, range, level->index);
        char *from = result(walk, slice, mine.offset);
        struct iccl_parcel *parcel = is_coded(walk, depth) ? plan->parcels : NULL;
        const size_t sealed = iccl_min(mine.count * walk->size, ICCL_PARCEL_BYTES);
        if (parcel)
            iccl_plan_seal(plan, from, from, sealed, 0.5, parcel);
        if (bcasts && level->count > 1)
            iccl_plan_bcast(plan, lane, from, mine.count * walk->size);
        for (int i = 1; !bcasts && i < level->count; i++) {
            int member = (level->index + i) % level->count, peer = iccl_level_member(level, member);
            size_t bytes = wants_result(walk, depth, peer) ? mine.count * walk->size : 0;
            if (serves(walk, depth, level->index, member))
                iccl_plan_deliver(plan, peer, from, bytes, bytes ? parcel : NULL);
        }
        if (parcel && sealed < mine.count * walk->size)
            iccl_plan_seal(plan, from + sealed, from + sealed, mine.count * walk->size - sealed,
                           0.5, parcel + 1);
    }
    bool wanted = wants_result(walk, depth, plan->layout->rank);
    for (int owner = 0; owner < level->owners; owner++) {
        struct iccl_range part = shard(walk, depth, range, owner);
        if (serves(walk, depth, owner, level->index))
            iccl_plan_recv(plan, iccl_level_member(level, owner), lane,
                           wanted ? result(walk, slice, part.offset) : plan->scratch,
                           wanted || bcasts ? part.count * walk->size : 0);
    }
}

static void shape(struct walk *walk, const struct iccl_tuning *tuning, bool in_rank_order)
{
    const struct iccl_layout *layout = walk->plan->layout;
    size_t bytes = walk->count * walk->size, per_owner = tuning->shard;
    walk->replicate_from = ICCL_LEVELS_MAX;
    /* In the shallow tree one rank reads the whole buffers of its node, or of its group. */
    bool shallow = bytes <= tuning->shallow / (layout->most > FEW_NEIGHBOURS ? 4 : 1);
    const bool has_levels = shallow ? layout->size > ICCL_LARGE_NODE : layout->domains.depth;
    if ((layout->nodes == 1 && !has_levels) || in_rank_order) {
        walk->tree = &layout->flat;
    } else if (bytes && walk->plan->parcels) {
        walk->tree = &layout->wide;
        size_t nodes = layout->nodes;
        per_owner = iccl_min(per_owner, iccl_max(tuning->wave / nodes, tuning->least_shard));
        if (walk->tree->depth > 1)
            per_owner *= nodes;
        else if (bytes <= 2 * tuning->wave) /* as below, since the codec may be resting */
            per_owner =
                iccl_max(per_owner, iccl_min(tuning->wave / 2 / nodes, 2 * ICCL_PARCEL_BYTES));
    } else if (shallow) {
        walk->tree = &layout->shallow;
        walk->replicate_from = 0;
    } else {
        /* A few short messages leave the network idle between waves. A long call gains more from
         * shards that stay in the cache, and that a slow link takes in batches. */
        walk->tree = &layout->broad;
        if (walk->tree->depth > 1)
            per_owner = iccl_min(tuning->shard * layout->nodes, tuning->wave);
        else if (bytes <= 2 * tuning->wave)
            per_owner = iccl_max(per_owner, tuning->wave / 2 / layout->nodes);
        if (layout->nodes == 2 && walk->size == walk->partial_size)
            walk->replicate_from = (int)iccl_max(walk->tree->on_node, 1);
    }
    walk->top = walk->tree->levels[0];
    /* The more sources a shard has, the smaller it may be and still be worth an owner. */
    size_t shards = bytes * iccl_divide_up(layout->most, 2 * ICCL_LARGE_NODE) / tuning->least_shard;
    if (walk->tree == &layout->flat || walk->top.on_node)
        walk->top.owners = (int)iccl_min(shards + 1, walk->top.owners);
    /* Unlike shared memory, the network holds every source of a shard until it is reduced. */
    if (walk->tree == &layout->flat && layout->nodes > 1)
        per_owner = iccl_min(per_owner, iccl_max(tuning->wave / layout->size, tuning->least_shard));
    /*
     * Half of the scratch memory holds depth + 1 shards of `result`. The other holds two for each
     * level but the last, which are no smaller where a level has one owner. Both leave room for
     * rounding.
     */
    const size_t depth = walk->tree->depth;
    per_owner = iccl_min(per_owner, ICCL_SCRATCH_BYTES / 2 / iccl_max(depth + 2, 2 * depth - 1));
    walk->slice = walk->replicate_from == 0
                      ? iccl_max(walk->count, 1)
                      : iccl_max(per_owner / walk->partial_size, 1) * walk->top.owners;
}

/* Returns how many waves there are. A wave past the last is empty. */
static size_t walk_tree(const struct iccl_schedule *schedule, struct iccl_plan *plan, size_t wave,
                        size_t count, const char *send, char *recv)
{
    const struct iccl_call *call = plan->call;
    struct walk walk = {.plan = plan,
                        .send = send,
                        .recv = recv,
                        .count = count,
                        .size = iccl_type_size(call->type),
                        .partial_size = iccl_kernel_partial_size(call->type, call->op),
                        .to_root = count && call->kind == ICCL_REDUCE};
    shape(&walk, schedule->tuning, count && plan->deterministic);

    size_t slices = iccl_max(iccl_divide_up(count, walk.slice), 1);
    int stages = 2 * walk.tree->depth;
    int reached = walk.top.index < walk.top.owners ? walk.tree->reached : 1;
    /* The oldest slice goes first, on every rank alike. */
    for (int stage = stages - 1; stage >= 0; stage--) {
        int depth = stage < walk.tree->depth ? stage : stages - 1 - stage;
        if (wave < (size_t)stage || wave - stage >= slices || depth >= reached)
            continue;
        (stage == depth ? go_down : go_up)(&walk, depth, wave - stage);
    }
    return slices + stages - 1;
}

bool iccl_reduce_tree(const struct iccl_schedule *schedule, struct iccl_plan *plan, size_t wave)
{
    return wave + 1 <
           walk_tree(schedule, plan, wave, plan->call->count, plan->call->send, plan->call->recv);
}

/* AllReduces into scratch memory, part by part: twice the bytes, in far fewer messages. */
bool iccl_reduce_scatter_by_all_reduce(const struct iccl_schedule *schedule, struct iccl_plan *plan,
                                       size_t wave)
{
    const struct iccl_call *call = plan->call;
    const size_t size = iccl_type_size(call->type);
    const struct iccl_range all = {0, call->count * plan->layout->size};
    const size_t parts = iccl_divide_up(all.count * size, iccl_bruck_bytes(schedule->tuning));
    const size_t length = iccl_divide_up(all.count, parts);
    char *sums = plan->scratch + ICCL_SCRATCH_BYTES - iccl_bruck_bytes(schedule->tuning);
    /* The last part is shorter, but may take a deeper tree. One more wave takes the block out. */
    const size_t last = all.count - (parts - 1) * length;
    const size_t period =
        1 + iccl_max(walk_tree(schedule, plan, SIZE_MAX, length, call->send, sums),
                     walk_tree(schedule, plan, SIZE_MAX, last, call->send, sums));
    struct iccl_range part = iccl_range_slice(all, length, wave / period);
    walk_tree(schedule, plan, wave % period, part.count, call->send + part.offset * size, sums);

    size_t block = call->count * plan->layout->rank, first = iccl_max(part.offset, block);
    size_t end = iccl_min(part.offset + part.count, block + call->count);
    if (wave % period == period - 1 && first < end)
        iccl_plan_copy(plan, sums + (first - part.offset) * size,
                       call->recv + (first - block) * size, (end - first) * size);
    return wave + 1 < parts * period;
}

bool iccl_barrier_tree(const struct iccl_schedule *schedule, struct iccl_plan *plan, size_t wave)
{
    return wave + 1 < walk_tree(schedule, plan, wave, 0, plan->call->send, plan->call->recv);
}

/* Each rank sends its data to all, on one node or between two ranks, and reduces everything. */
bool iccl_reduce_everywhere(const struct iccl_schedule *schedule, struct iccl_plan *plan,
                            size_t wave)
{
    (void)schedule, (void)wave;
    const struct iccl_call *call = plan->call;
    const struct iccl_layout *layout = plan->layout;
    enum iccl_lane lane = layout->nodes == 1 ? ICCL_LANE_NODE_BCAST : ICCL_LANE_PAIR;
    int sends = layout->size > 1;
    if (sends)
        iccl_plan_send(plan, layout->nodes == 1 ? layout->rank : !layout->rank, lane, call->send,
                       call->count * iccl_type_size(call->type));
    struct iccl_step *step = iccl_plan_reduce(plan, call->recv, call->count, 0);
    step->first_guard = 0;
    step->guards = call->send == call->recv ? sends : 0;
    for (int rank = 0; rank < layout->size; rank++)
        iccl_plan_source(plan, rank, lane, call->send);
    return false;
}
