/*
 * Small blocks among many ranks. A message for each block would cost far more than its bytes, and a
 * connection to every rank. So blocks share messages and travel through other ranks, and a rank
 * meets a few peers in each of a logarithmic number of rounds: Bruck's algorithms, and a k-nomial
 * tree. Blocks lie in scratch memory, rotated so that a rank's own is the first.
 */
#include "backends/native/algorithms/algorithms.h"
#include "backends/native/algorithms/radix.h"
#include "common/util/types.h"

#define RADIX 8

static size_t block_bytes(const struct iccl_plan *plan)
{
    return plan->call->count * iccl_type_size(plan->call->type);
}

/* Extends the latest copy where it can. */
static void copy_on(struct iccl_plan *plan, const char *from, char *to, size_t bytes)
{
    struct iccl_step *last = &plan->steps[plan->step_count ? plan->step_count - 1 : 0];
    if (plan->step_count && last->action == ICCL_STEP_COPY && last->from + last->count == from &&
        last->to + last->count == to)
        last->count += bytes;
    else
        iccl_plan_copy(plan, from, to, bytes);
}

/* The ranks on `count` nodes from `first` on, around the end. */
static size_t ranks_on(const struct iccl_layout *layout, size_t first, size_t count)
{
    size_t end = first + count, nodes = layout->nodes;
    return (end > nodes ? layout->size + layout->start[end - nodes] : layout->start[end]) -
           layout->start[first];
}

static void swap_gathered(struct iccl_plan *plan, size_t held)
{
    const struct iccl_layout *layout = plan->layout;
    const size_t nodes = layout->nodes, node = layout->node, bytes = block_bytes(plan);
    for (size_t away = held; away < iccl_min(RADIX * held, nodes); away += held) {
        size_t count = iccl_min(held, nodes - away), source = (node + away) % nodes;
        iccl_plan_send(plan, iccl_layout_rank(layout, (int)((node + nodes - away) % nodes), 0),
                       ICCL_LANE_PAIR, plan->scratch, ranks_on(layout, node, count) * bytes);
        iccl_plan_recv(plan, iccl_layout_rank(layout, (int)source, 0), ICCL_LANE_PAIR,
                       plan->scratch + ranks_on(layout, node, away) * bytes,
                       ranks_on(layout, source, count) * bytes);
    }
}

/* At one level of the shallow tree, a leader collects the blocks of those that its members lead. */
static void collect(struct iccl_plan *plan, size_t depth)
{
    const struct iccl_layout *layout = plan->layout;
    const struct iccl_level *level = &layout->shallow.levels[depth];
    const size_t bytes = block_bytes(plan);
    for (int i = 1; i < level->count; i++) {
        const int first = layout->place[level->members[i]];
        const int end = i + 1 < level->count ? layout->place[level->members[i + 1]] : level->end;
        if (!level->index)
            iccl_plan_recv(plan, level->members[i], ICCL_LANE_PAIR,
                           plan->scratch + (first - layout->place[layout->rank]) * bytes,
                           (end - first) * bytes);
        else if (i == level->index)
            iccl_plan_send(plan, level->members[0], ICCL_LANE_PAIR,
                           depth ? plan->scratch : plan->call->send, (end - first) * bytes);
    }
}

/* Each node's first rank collects its node's blocks, then all others, and broadcasts the result. */
bool iccl_all_gather_bruck(const struct iccl_schedule *schedule, struct iccl_plan *plan,
                           size_t wave)
{
    const struct iccl_layout *layout = plan->layout;
    const struct iccl_call *call = plan->call;
    const size_t bytes = block_bytes(plan), whole = layout->size * bytes;
    const size_t levels = layout->shallow.on_node, collected = iccl_max(levels, 1);
    const size_t swapped = collected + iccl_rounds_among(layout->nodes, RADIX);
    const int leader = iccl_layout_rank(layout, layout->node, 0);
    /* To write much for each domain would take the leader longer than all take to read it once. */
    if (wave > swapped)
        return iccl_plan_relay(
            plan,
            &(struct iccl_node_relay){leader, call->recv, whole, whole,
                                      whole <= schedule->tuning->shallow ? ICCL_PARTS_MAX : 0},
            wave - swapped - 1);
    if (!wave && (!levels || !layout->shallow.levels[0].index))
        iccl_plan_copy(plan, call->send, plan->scratch, bytes);
    if (wave < iccl_min(levels, layout->shallow.reached))
        collect(plan, wave);
    if (!layout->local && wave >= collected && wave < swapped)
        swap_gathered(plan, iccl_power(RADIX, wave - collected));
    for (int i = 0; !layout->local && wave == swapped && i < layout->size; i++)
        copy_on(plan, plan->scratch + i * bytes,
                call->recv + layout->order[(layout->place[leader] + i) % layout->size] * bytes,
                bytes);
    return true;
}

/* Moves `count` blocks, from scratch block `at` on, from or to the rank at a place, around the end.
 */
static void pass(struct iccl_plan *plan, bool inwards, size_t place, size_t at, size_t count)
{
    const size_t bytes = block_bytes(plan);
    const int peer = plan->layout->order[place % plan->layout->size];
    if (inwards)
        iccl_plan_recv(plan, peer, ICCL_LANE_PAIR, plan->scratch + at * bytes, count * bytes);
    else
        iccl_plan_send(plan, peer, ICCL_LANE_PAIR, plan->scratch + at * bytes, count * bytes);
}

/* Gather up a tree of ranks, which joins neighbours first, or Scatter, which is the same backwards.
 */
bool iccl_rooted_knomial(const struct iccl_schedule *schedule, struct iccl_plan *plan, size_t wave)
{
    (void)schedule;
    const struct iccl_call *call = plan->call;
    const struct iccl_layout *layout = plan->layout;
    const size_t ranks = layout->size, self = layout->place[layout->rank];
    const size_t bytes = block_bytes(plan), rounds = iccl_rounds_among(ranks, RADIX);
    const size_t behind = (self + ranks - layout->place[call->root]) % ranks;
    const bool gathers = call->kind == ICCL_GATHER;
    const size_t stage = gathers ? wave : rounds + 1 - wave;
    if (!stage) {
        iccl_plan_copy(plan, gathers ? call->send : plan->scratch,
                       gathers ? plan->scratch : call->recv, bytes);
    } else if (stage <= rounds) {
        size_t held = iccl_power(RADIX, stage - 1), back = behind % (RADIX * held);
        if (back && back % held == 0)
            pass(plan, !gathers, self + ranks - back, 0, iccl_min(held, ranks - behind));
        for (size_t at = held; !back && at < iccl_min(RADIX * held, ranks - behind); at += held)
            pass(plan, gathers, self + at, at, iccl_min(held, ranks - behind - at));
    } else {
        for (size_t i = 0; !behind && i < ranks; i++) {
            const size_t ours = i * bytes, users = layout->order[(self + i) % ranks] * bytes;
            copy_on(plan, gathers ? plan->scratch + ours : call->send + users,
                    gathers ? call->recv + users : plan->scratch + ours, bytes);
        }
    }
    return wave <= rounds;
}

/*
 * For AllToAll the ranks form a grid: a row for each node if nodes are alike, else a row for each
 * rank. A block moves along its row digit by digit, and then likewise across rows.
 */
struct bruck_axis {
    size_t length, position; /* this rank's */
    size_t stride;           /* from one position to the next, in places */
    size_t radix;
    size_t bytes; /* of the blocks that go equally far along it */
    char *blocks; /* by how far that is; afterwards, by how far they have come */
    char *outgoing, *incoming;
};

/* More rounds need fewer messages, but each round carries nearly every block. */
static size_t cheapest_radix(size_t nodes, size_t whole, size_t message)
{
    size_t least = SIZE_MAX, best = 2;
    for (size_t rounds = iccl_rounds_among(nodes, 2); rounds; rounds--) {
        const size_t radix = iccl_least_radix(nodes, rounds);
        const size_t cost = rounds * ((radix - 1 + ICCL_ROUND_MESSAGES) * message + whole);
        if (cost < least) {
            least = cost;
            best = radix;
        }
    }
    return best;
}

/* The place so many positions further on, around the end. */
static size_t shifted(const struct bruck_axis *axis, size_t place, size_t by)
{
    /* NOLINTNEXTLINE(*DivideZero): an axis has a rank */
    return place + ((axis->position + by) % axis->length - axis->position) * axis->stride;
}

/* What has digit d at a place of its distance goes d x that far. A round packs, swaps and unpacks.
 */
static void move_along(struct iccl_plan *plan, const struct bruck_axis *axis, size_t wave)
{
    const int *order = plan->layout->order;
    const size_t self = plan->layout->place[plan->layout->rank];
    const size_t unit = iccl_power(axis->radix, wave / 3), stage = wave % 3;
    size_t end = 0;
    for (size_t by = unit; by < iccl_min(axis->radix * unit, axis->length); by += unit) {
        size_t start = end;
        for (size_t first = by; first < axis->length; first += axis->radix * unit) {
            size_t bytes = iccl_min(unit, axis->length - first) * axis->bytes;
            if (!stage)
                copy_on(plan, axis->blocks + first * axis->bytes, axis->outgoing + end, bytes);
            if (stage == 2)
                copy_on(plan, axis->incoming + end, axis->blocks + first * axis->bytes, bytes);
            end += bytes;
        }
        if (stage != 1)
            continue;
        iccl_plan_send(plan, order[shifted(axis, self, by)], ICCL_LANE_PAIR, axis->outgoing + start,
                       end - start);
        iccl_plan_recv(plan, order[shifted(axis, self, axis->length - by)], ICCL_LANE_PAIR,
                       axis->incoming + start, end - start);
    }
}

bool iccl_all_to_all_bruck(const struct iccl_schedule *schedule, struct iccl_plan *plan,
                           size_t wave)
{
    const struct iccl_layout *layout = plan->layout;
    const size_t bytes = block_bytes(plan), whole = layout->size * bytes;
    const size_t width = layout->fewest == layout->most ? layout->most : 1;
    const size_t height = layout->size / width, self = layout->place[layout->rank];
    char *first = plan->scratch, *second = first + whole, *third = second + whole;
    const bool is_short = width <= ICCL_LARGE_NODE || bytes > iccl_node_block(schedule->tuning);
    struct bruck_axis row = {
        width,
        self % width,
        1,
        iccl_least_radix(width, is_short ? 1 : iccl_rounds_among(width, RADIX)),
        .bytes = height * bytes,
        first,
        second,
        third};
    struct bruck_axis column = {height,
                                self / width,
                                width,
                                cheapest_radix(height, whole, schedule->tuning->message),
                                .bytes = width * bytes,
                                second,
                                first,
                                third};
    const size_t turn = 1 + 3 * iccl_rounds_among(width, row.radix);
    const size_t last = turn + 1 + 3 * iccl_rounds_among(height, column.radix);
    if (wave && wave != turn && wave != last) {
        move_along(plan, wave < turn ? &row : &column, wave < turn ? wave - 1 : wave - turn - 1);
        return true;
    }
    for (size_t i = 0; i < (size_t)layout->size; i++) {
        if (!wave) {
            const size_t place = shifted(&column, shifted(&row, self, i / height), i % height);
            copy_on(plan, plan->call->send + layout->order[place] * bytes, first + i * bytes,
                    bytes);
        } else if (wave == turn) {
            copy_on(plan, first + (i % width * height + i / width) * bytes, second + i * bytes,
                    bytes);
        } else {
            const size_t place =
                shifted(&column, shifted(&row, self, width - i % width), height - i / width);
            copy_on(plan, second + i * bytes, plan->call->recv + layout->order[place] * bytes,
                    bytes);
        }
    }
    return wave < last;
}
