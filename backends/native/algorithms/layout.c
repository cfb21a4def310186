#include "backends/native/algorithms/layout.h"

#include <stdlib.h>
#include <string.h>

#include "backends/native/algorithms/radix.h"

#define SHALLOW_RADIX 4
#define GROUP_RADIX 8 /* inside a large domain */

_Static_assert(2 * ICCL_RADIX_MAX <= ICCL_PARTS_MAX, "a level has room for its guests");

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

/* The level's members lie at `*room`, which moves on past them. */
static void add_member(struct iccl_level *level, int **room, int rank)
{
    if (!level->count++)
        level->members = *room;
    *(*room)++ = rank;
}

static bool goes_on(const struct iccl_tree *tree)
{
    const struct iccl_level *last = tree->reached ? &tree->levels[tree->reached - 1] : NULL;
    return !last || last->index < last->owners;
}

/* The rank in another domain of that depth which has owned the same shards as this one so far. */
static int counterpart(const struct iccl_layout *layout, const struct iccl_tree *tree,
                       struct iccl_places domain, int depth)
{
    const struct iccl_domains *domains = &layout->domains;
    struct iccl_places parts[ICCL_PARTS_MAX];
    if (!tree->on_node)
        return layout->order[domain.first];
    for (; depth < domains->depth; depth++) {
        iccl_domain_parts(domains, domain, depth + 1, parts);
        domain = parts[tree->levels[tree->on_node - 1 - depth].index];
    }
    return layout->order[domain.first + tree->levels[0].index];
}

static void add_node(const struct iccl_layout *layout, const struct iccl_tree *tree,
                     struct iccl_level *level, int **room, int node)
{
    if (node == layout->node)
        level->index = level->count;
    add_member(level, room, counterpart(layout, tree, iccl_layout_node(layout, node), 0));
}

struct iccl_level iccl_layout_domain_level(const struct iccl_layout *layout, int owners)
{
    const struct iccl_places own = layout->domains.own[layout->domains.depth];
    return (struct iccl_level){
        layout->order + own.first, own.count, owners, layout->place[layout->rank] - own.first,
        own.first + own.count,     true};
}

/* A k-nomial tree inside a large domain, in as few levels as GROUP_RADIX allows, and all alike. */
static void add_group_levels(const struct iccl_layout *layout, struct iccl_tree *tree, int **room)
{
    const struct iccl_level all = iccl_layout_domain_level(layout, 1);
    const size_t most = layout->domains.most_ranks;
    tree->inner = (int)iccl_rounds_among(most, GROUP_RADIX);
    const int radix = (int)iccl_least_radix(most, tree->inner);
    for (int i = 0, stride = 1; i < tree->inner && goes_on(tree); i++, stride *= radix) {
        const int first = all.index - all.index % (stride * radix);
        const int end = (int)iccl_min(first + stride * radix, all.count);
        struct iccl_level *level = add_level(tree);
        *level = (struct iccl_level){
            .owners = 1, (all.index - first) / stride, all.end - all.count + end, true};
        for (int member = first; member < end; member += stride)
            add_member(level, room, all.members[member]);
    }
}

/*
 * From the innermost domains outwards. Every node has these levels unless none has two ranks, so
 * that all enter the next alike. In a broad tree, as many go on as every domain of that depth has.
 */
static void add_node_levels(const struct iccl_layout *layout, struct iccl_tree *tree, bool is_broad,
                            int **room)
{
    const struct iccl_domains *domains = &layout->domains;
    if (layout->size == layout->nodes)
        return;
    tree->inner = 1;
    if (!is_broad && domains->most_ranks > ICCL_LARGE_NODE)
        add_group_levels(layout, tree, room);
    else
        *add_level(tree) =
            iccl_layout_domain_level(layout, is_broad ? domains->fewest_ranks[domains->depth] : 1);
    tree->on_node = tree->inner + domains->depth;
    for (int depth = domains->depth; depth && goes_on(tree); depth--) {
        const struct iccl_places whole = domains->own[depth - 1];
        struct iccl_places parts[ICCL_PARTS_MAX];
        const int count = iccl_domain_parts(domains, whole, depth, parts);
        struct iccl_level *level = add_level(tree);
        *level = (struct iccl_level){.owners = is_broad ? domains->fewest_parts[depth - 1] : 1,
                                     .end = whole.first + whole.count,
                                     .on_node = true};
        for (int i = 0; i < count; i++) {
            add_member(level, room, counterpart(layout, tree, parts[i], depth));
            level->index = level->members[i] == layout->rank ? i : level->index;
        }
    }
}

/* First the ranks of the node; then the nodes, as digits of their number. */
static void build_tree(const struct iccl_layout *layout, struct iccl_tree *tree, bool is_broad,
                       int **room)
{
    int factors[ICCL_LEVELS_MAX], digits;
    int hosts =
        factor_most(layout->nodes, is_broad ? ICCL_RADIX_MAX : SHALLOW_RADIX, factors, &digits);
    add_node_levels(layout, tree, is_broad, room);
    tree->depth = tree->on_node + digits;

    for (int digit = 0, stride = 1; digit < digits && goes_on(tree); stride *= factors[digit++]) {
        const int owners = factors[digit], groups = hosts / owners;
        /* NOLINTNEXTLINE(*DivideZero): `owners` is a factor of `hosts` */
        int node = layout->node < hosts ? layout->node : (layout->node - hosts) % groups * owners;
        int first = node - node / stride % owners * stride;
        struct iccl_level *level = add_level(tree);
        *level = (struct iccl_level){.owners = owners};
        for (int i = 0; i < owners; i++)
            add_node(layout, tree, level, room, first + i * stride);
        for (int guest = hosts + first / owners; !digit && guest < layout->nodes; guest += groups)
            add_node(layout, tree, level, room, guest);
    }
}

static void build_wide_tree(struct iccl_layout *layout, int **room)
{
    struct iccl_tree *tree = &layout->wide;
    add_node_levels(layout, tree, true, room);
    tree->depth = tree->on_node + 1;
    if (!goes_on(tree))
        return;
    struct iccl_level *level = add_level(tree);
    *level = (struct iccl_level){.owners = layout->nodes};
    for (int node = 0; node < layout->nodes; node++)
        add_node(layout, tree, level, room, node);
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
    for (int rank = 0; rank < layout->size; rank++)
        layout->order[layout->start[layout->node_of[rank]] + layout->place[rank]] = rank;
}

infinicclResult_t iccl_layout_init(struct iccl_layout *layout, int rank, int size,
                                   const int *node_of, const struct iccl_locality *localities)
{
    *layout = (struct iccl_layout){.rank = rank, .size = size, .node = node_of[rank]};
    /* In a tree, two ranks meet at one level at most. Only the wide one has unbounded levels. */
    const size_t wide = (size_t)size + ICCL_LEVELS_MAX;
    const size_t narrow = iccl_min(wide, (size_t)ICCL_LEVELS_MAX * ICCL_PARTS_MAX);
    layout->order = calloc(4 * (size_t)size + 1 + 2 * narrow + wide, sizeof(int));
    if (!layout->order)
        return iccl_fail_memory();
    layout->node_of = layout->order + size;
    layout->place = layout->node_of + size;
    layout->start = layout->place + size;
    memcpy(layout->node_of, node_of, size * sizeof(int));
    sort_by_node(layout);
    ICCL_TRY(iccl_domains_init(&layout->domains, layout->order, layout->start, layout->nodes,
                               localities, rank));
    for (int place = 0; place < size; place++)
        layout->place[layout->order[place]] = place;
    layout->local_count = iccl_layout_count(layout, layout->node);
    layout->local = layout->place[rank] - layout->start[layout->node];

    layout->flat.depth = 1;
    *add_level(&layout->flat) =
        (struct iccl_level){NULL, size, size, rank, .on_node = layout->nodes == 1};
    int *room = layout->start + size + 1;
    build_tree(layout, &layout->shallow, false, &room);
    build_tree(layout, &layout->broad, true, &room);
    build_wide_tree(layout, &room);
    return infinicclSuccess;
}

void iccl_layout_release(struct iccl_layout *layout)
{
    iccl_domains_release(&layout->domains);
    free(layout->order);
    layout->order = NULL;
}
