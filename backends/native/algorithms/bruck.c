/*
 * Small blocks in a large job. A message for each block would cost far more than its bytes, and a
 * connection to every rank. So blocks share messages and travel through other ranks, and a rank
 * meets a few peers in each of a logarithmic number of rounds: Bruck's algorithms, and a k-nomial
 * tree. Blocks lie in scratch memory, rotated so that a rank's own is the first.
 */
#include "backends/native/algorithms/algorithms.h"
#include "common/util/types.h"

#define RADIX 8

static size_t block_bytes(const struct iccl_plan *plan)
{
    return plan->call->count * iccl_type_size(plan->call->type);
}

static size_t power(size_t radix, size_t exponent)
{
    return exponent ? radix * power(radix, exponent - 1) : 1;
}

static size_t rounds_among(size_t members, size_t radix)
{
    return members > 1 ? 1 + rounds_among(iccl_divide_up(members, radix), radix) : 0;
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

/* Each node's first rank collects its node's blocks, then all others, and broadcasts the result. */
bool iccl_all_gather_bruck(const struct iccl_schedule *schedule, struct iccl_plan *plan,
                           size_t wave)
{
    (void)schedule;
    const struct iccl_layout *layout = plan->layout;
    const struct iccl_call *call = plan->call;
    const size_t bytes = block_bytes(plan), rounds = rounds_among(layout->nodes, RADIX);
    const int leader = iccl_layout_rank(layout, layout->node, 0);
    if (layout->local) {
        if (!wave)
            iccl_plan_send(plan, leader, ICCL_LANE_PAIR, call->send, bytes);
        if (wave == rounds + 2)
            iccl_plan_recv(plan, leader, ICCL_LANE_NODE_BCAST, call->recv, layout->size * bytes);
    } else if (!wave) {
        iccl_plan_copy(plan, call->send, plan->scratch, bytes);
        for (int i = 1; i < layout->local_count; i++)
            iccl_plan_recv(plan, iccl_layout_rank(layout, layout->node, i), ICCL_LANE_PAIR,
                           plan->scratch + i * bytes, bytes);
    } else if (wave <= rounds) {
        swap_gathered(plan, power(RADIX, wave - 1));
    } else if (wave == rounds + 1) {
        for (int i = 0; i < layout->size; i++)
            copy_on(plan, plan->scratch + i * bytes,
                    call->recv + layout->order[(layout->place[leader] + i) % layout->size] * bytes,
                    bytes);
    } else if (layout->local_count > 1) {
        iccl_plan_node_bcast(plan, call->recv, layout->size * bytes);
    }
    return wave < rounds + 2;
}

/* Moves `count` blocks, from scratch block `at` on, from or to a rank. */
static void pass(struct iccl_plan *plan, bool inwards, int peer, size_t at, size_t count)
{
    const size_t bytes = block_bytes(plan);
    if (inwards)
        iccl_plan_recv(plan, peer, ICCL_LANE_PAIR, plan->scratch + at * bytes, count * bytes);
    else
        iccl_plan_send(plan, peer, ICCL_LANE_PAIR, plan->scratch + at * bytes, count * bytes);
}

/* Gather up a tree of ranks, or Scatter, which is the same backwards. */
bool iccl_rooted_knomial(const struct iccl_schedule *schedule, struct iccl_plan *plan, size_t wave)
{
    (void)schedule;
    const struct iccl_call *call = plan->call;
    const size_t ranks = plan->layout->size, self = plan->layout->rank, root = call->root;
    const size_t bytes = block_bytes(plan), rounds = rounds_among(ranks, RADIX);
    const size_t place = (self + ranks - root) % ranks;
    const bool gathers = call->kind == ICCL_GATHER;
    const size_t stage = gathers ? wave : rounds + 1 - wave;
    if (!stage) {
        iccl_plan_copy(plan, gathers ? call->send : plan->scratch,
                       gathers ? plan->scratch : call->recv, bytes);
    } else if (stage <= rounds) {
        size_t held = power(RADIX, stage - 1), back = place % (RADIX * held);
        if (back && back % held == 0)
            pass(plan, !gathers, (int)((self + ranks - back) % ranks), 0,
                 iccl_min(held, ranks - place));
        for (size_t at = held; !back && at < iccl_min(RADIX * held, ranks - place); at += held)
            pass(plan, gathers, (int)((self + at) % ranks), at, iccl_min(held, ranks - place - at));
    } else if (!place) {
        size_t head = root * bytes, tail = (ranks - root) * bytes;
        iccl_plan_copy(plan, gathers ? plan->scratch : call->send + head,
                       gathers ? call->recv + head : plan->scratch, tail);
        iccl_plan_copy(plan, gathers ? plan->scratch + tail : call->send,
                       gathers ? call->recv : plan->scratch + tail, head);
    }
    return wave <= rounds;
}

/*
 * For AllToAll the ranks form a grid: a row for each node if nodes are alike, else a row for each
 * rank. A block moves along its row in one round, and then across rows digit by digit.
 */
struct grid {
    size_t width, height, row, column;
    size_t radix, rounds; /* across rows */
    size_t bytes;
    char *blocks, *outgoing, *incoming;
};

/* More rounds need fewer messages, but each round carries nearly every block. */
static void choose_radix(struct grid *grid, size_t message)
{
    size_t least = SIZE_MAX, whole = grid->width * grid->height * grid->bytes;
    for (size_t rounds = rounds_among(grid->height, 2), radix = 2; rounds; rounds--) {
        while (power(radix, rounds) < grid->height)
            radix++;
        size_t cost = rounds * ((radix - 1 + ICCL_ROUND_MESSAGES) * message + whole);
        if (cost < least) {
            least = cost;
            grid->radix = radix;
        }
    }
    grid->rounds = rounds_among(grid->height, grid->radix);
}

static struct grid make_grid(const struct iccl_plan *plan, size_t message)
{
    const struct iccl_layout *layout = plan->layout;
    size_t width = layout->fewest == layout->most ? layout->most : 1;
    size_t place = layout->place[layout->rank], whole = layout->size * block_bytes(plan);
    struct grid grid = {.width = width,
                        .height = layout->size / width,
                        .row = place / width,
                        .column = place % width,
                        .bytes = block_bytes(plan),
                        .blocks = plan->scratch,
                        .outgoing = plan->scratch + whole,
                        .incoming = plan->scratch + 2 * whole,
                        .radix = 2};
    choose_radix(&grid, message);
    return grid;
}

/* The rank so many rows and columns further on, around the ends. */
static int rank_at(const struct iccl_plan *plan, const struct grid *grid, size_t down, size_t right)
{
    /* NOLINTNEXTLINE(*DivideZero): a grid has a rank */
    return plan->layout->order[(grid->row + down) % grid->height * grid->width +
                               (grid->column + right) % grid->width];
}

/* Afterwards row i of `blocks` has what this row's ranks send to the rank i rows below this one. */
static void along_row(struct iccl_plan *plan, const struct grid *grid, size_t stage)
{
    const size_t bytes = grid->bytes, column = grid->height * bytes;
    for (size_t right = 0; right < grid->width; right++) {
        char *outgoing = grid->outgoing + right * column;
        char *incoming = right ? grid->incoming + right * column : outgoing;
        if (stage == 1 && right) {
            iccl_plan_send(plan, rank_at(plan, grid, 0, right), ICCL_LANE_PAIR, outgoing, column);
            iccl_plan_recv(plan, rank_at(plan, grid, 0, grid->width - right), ICCL_LANE_PAIR,
                           incoming, column);
        }
        for (size_t down = 0; stage != 1 && down < grid->height; down++) {
            if (!stage)
                copy_on(plan, plan->call->send + rank_at(plan, grid, down, right) * bytes,
                        outgoing + down * bytes, bytes);
            else
                copy_on(plan, incoming + down * bytes,
                        grid->blocks + (down * grid->width + right) * bytes, bytes);
        }
    }
}

/* The rows whose number has digit d at this place go d x `stride` rows down: pack, swap, unpack. */
static void across_rows(struct iccl_plan *plan, const struct grid *grid, size_t stride,
                        size_t stage)
{
    const size_t row = grid->width * grid->bytes;
    size_t end = 0;
    for (size_t down = stride; down < iccl_min(grid->radix * stride, grid->height);
         down += stride) {
        size_t start = end;
        for (size_t first = down; first < grid->height; first += grid->radix * stride) {
            size_t bytes = iccl_min(stride, grid->height - first) * row;
            if (!stage)
                copy_on(plan, grid->blocks + first * row, grid->outgoing + end, bytes);
            if (stage == 2)
                copy_on(plan, grid->incoming + end, grid->blocks + first * row, bytes);
            end += bytes;
        }
        if (stage != 1)
            continue;
        iccl_plan_send(plan, rank_at(plan, grid, down, 0), ICCL_LANE_PAIR, grid->outgoing + start,
                       end - start);
        iccl_plan_recv(plan, rank_at(plan, grid, grid->height - down, 0), ICCL_LANE_PAIR,
                       grid->incoming + start, end - start);
    }
}

bool iccl_all_to_all_bruck(const struct iccl_schedule *schedule, struct iccl_plan *plan,
                           size_t wave)
{
    const struct grid grid = make_grid(plan, schedule->tuning->message);
    const size_t round = wave / 3;
    if (!round) {
        along_row(plan, &grid, wave);
    } else if (round <= grid.rounds) {
        across_rows(plan, &grid, power(grid.radix, round - 1), wave % 3);
    } else {
        for (size_t i = 0; i < grid.height * grid.width; i++) {
            int source =
                rank_at(plan, &grid, grid.height - i / grid.width, grid.width - i % grid.width);
            copy_on(plan, grid.blocks + i * grid.bytes, plan->call->recv + source * grid.bytes,
                    grid.bytes);
        }
    }
    return round <= grid.rounds;
}
