#include "backends/native/algorithms/layout.h"

#include <stdlib.h>
#include <string.h>

#define SHALLOW_RADIX 4

/* Splits `nodes` into factors of at most `radix`, largest first. Returns how many, or -1. */
static int factor(int nodes, int radix, int *factors)
{
    int count = 0;
    while (nodes > 1) {
        while (nodes % radix)
            radix--;
        if (radix == 1)
            return -1;
        factors[count++] = radix;
        nodes /= radix;
    }
    return count;
}

/* The most nodes, up to `nodes`, that factor. The rest are guests at the first level. */
static int factor_most(int nodes, int radix, int *factors, int *count)
{
    while ((*count = factor(nodes, radix, factors)) < 0)
        nodes--;
    return nodes;
}

static struct iccl_level *add_level(struct iccl_tree *tree)
{
    return &tree->levels[tree->reached++];
}

static bool goes_on(const struct iccl_tree *tree)
{
    const struct iccl_level *last = tree->reached ? &tree->levels[tree->reached - 1] : NULL;
    return !last || last->index < last->owners;
}

static void add_member(const struct iccl_layout *layout, struct iccl_level *level, int *members,
                       int node)
{
    if (node == layout->node)
        level->index = level->count;
    members[level->count++] = iccl_layout_rank(layout, node, layout->local);
}

struct iccl_level iccl_layout_node_level(const struct iccl_layout *layout, int owners)
{
    return (struct iccl_level){layout->order + layout->start[layout->node], layout->local_count,
                               owners, layout->local, true};
}

/* Neighbours in rank are near each other in the machine too. */
static void add_group_levels(const struct iccl_layout *layout, struct iccl_tree *tree)
{
    int *leaders = tree->members[ICCL_LEVELS_MAX - 1], group = 1, groups = 0;
    while (group * group < layout->most || group * 2 * ICCL_RADIX_MAX < layout->most)
        group++;
    int first = layout->local / group * group;
    *add_level(tree) = (struct iccl_level){layout->order + layout->start[layout->node] + first,
                                           (int)iccl_min(group, layout->local_count - first), 1,
                                           layout->local - first, false};
    for (int local = 0; local < layout->local_count; local += group)
        leaders[groups++] = iccl_layout_rank(layout, layout->node, local);
    if (goes_on(tree))
        *add_level(tree) = (struct iccl_level){leaders, groups, 1, first / group, false};
}

/* Every node has this level unless none has two ranks, so that all enter the next alike. */
static void add_node_level(const struct iccl_layout *layout, struct iccl_tree *tree, int lanes)
{
    if (layout->size > layout->nodes)
        *add_level(tree) = iccl_layout_node_level(layout, lanes);
}

/* First the ranks of the node, of which `lanes` go on; then the nodes, as digits of their number.
 */
static void build_tree(const struct iccl_layout *layout, struct iccl_tree *tree, int lanes,
                       int radix)
{
    int factors[ICCL_LEVELS_MAX], digits;
    int hosts = factor_most(layout->nodes, radix, factors, &digits);
    if (tree->grouped)
        add_group_levels(layout, tree);
    else
        add_node_level(layout, tree, lanes);
    tree->depth = (tree->grouped ? 2 : tree->reached) + digits;

    for (int digit = 0, stride = 1; digit < digits && goes_on(tree); stride *= factors[digit++]) {
        int *members = tree->members[digit], owners = factors[digit], groups = hosts / owners;
        /* NOLINTNEXTLINE(*DivideZero): `owners` is a factor of `hosts` */
        int node = layout->node < hosts ? layout->node : (layout->node - hosts) % groups * owners;
        int first = node - node / stride % owners * stride;
        struct iccl_level *level = add_level(tree);
        *level = (struct iccl_level){.members = members, .owners = owners};
        for (int i = 0; i < owners; i++)
            add_member(layout, level, members, first + i * stride);
        for (int guest = hosts + first / owners; !digit && guest < layout->nodes; guest += groups)
            add_member(layout, level, members, guest);
    }
}

static void build_wide_tree(struct iccl_layout *layout, int *members)
{
    struct iccl_tree *tree = &layout->wide;
    add_node_level(layout, tree, layout->fewest);
    tree->depth = tree->reached + 1;
    if (!goes_on(tree))
        return;
    struct iccl_level *level = add_level(tree);
    *level = (struct iccl_level){.members = members, .owners = layout->nodes};
    for (int node = 0; node < layout->nodes; node++)
        add_member(layout, level, members, node);
}

static void sort_by_node(struct iccl_layout *layout)
{
    for (int rank = 0; rank < layout->size; rank++) {
        int node = layout->node_of[rank];
        layout->place[rank] = layout->start[node + 1]++;
        if (node >= layout->nodes)
            layout->nodes = node + 1;
    }
    layout->fewest = layout->size;
    for (int node = 0; node < layout->nodes; node++) {
        layout->fewest = (int)iccl_min(layout->fewest, layout->start[node + 1]);
        layout->most = (int)iccl_max(layout->most, layout->start[node + 1]);
        layout->start[node + 1] += layout->start[node];
    }
    for (int rank = 0; rank < layout->size; rank++) {
        layout->place[rank] += layout->start[layout->node_of[rank]];
        layout->order[layout->place[rank]] = rank;
    }
}

infinicclResult_t iccl_layout_init(struct iccl_layout *layout, int rank, int size,
                                   const int *node_of)
{
    *layout = (struct iccl_layout){.rank = rank, .size = size, .node = node_of[rank]};
    layout->order = calloc(5 * (size_t)size + 1, sizeof(int));
    if (!layout->order)
        return iccl_fail_memory();
    layout->node_of = layout->order + size;
    layout->place = layout->node_of + size;
    layout->start = layout->place + size;
    memcpy(layout->node_of, node_of, size * sizeof(int));
    sort_by_node(layout);
    layout->local_count = iccl_layout_count(layout, layout->node);
    layout->local = layout->place[rank] - layout->start[layout->node];

    layout->flat.depth = 1;
    *add_level(&layout->flat) = (struct iccl_level){NULL, size, size, rank, layout->nodes == 1};
    layout->shallow.grouped = layout->most > ICCL_LARGE_NODE;
    build_tree(layout, &layout->shallow, 1, SHALLOW_RADIX);
    build_tree(layout, &layout->broad, layout->fewest, ICCL_RADIX_MAX);
    build_wide_tree(layout, layout->start + size + 1);
    return infinicclSuccess;
}

void iccl_layout_release(struct iccl_layout *layout)
{
    free(layout->order);
    layout->order = NULL;
}
