/* Which ranks share a node, and the trees that reductions follow. The same facts on every rank. */
#ifndef ICCL_NATIVE_LAYOUT_H
#define ICCL_NATIVE_LAYOUT_H

#include <stdbool.h>

#include "backends/native/algorithms/domains.h"

#define ICCL_RADIX_MAX 16
#define ICCL_LEVELS_MAX 20
/* On a node with more ranks than this, no rank waits for a small message from each of them. */
#define ICCL_LARGE_NODE 16

/*
 * The ranks that this rank meets at one level of a tree. All members contribute. The first
 * `owners` reduce and go on to the next level; the others wait for the result.
 */
struct iccl_level {
    const int *members; /* NULL: all ranks, in order */
    int count, owners;
    int index;    /* this rank's place among the members */
    int end;      /* in the shallow tree on a node: the place after those that the members lead */
    bool on_node; /* the members share a node */
};

struct iccl_tree {
    struct iccl_level levels[ICCL_LEVELS_MAX];
    int depth;          /* of the whole tree */
    int reached;        /* the levels that this rank is a member of */
    int inner, on_node; /* how many levels lie in the innermost domain, and on the node */
};

struct iccl_layout {
    int rank, size;
    int nodes, node;
    int local_count, local; /* this node's ranks, and this rank's place among them */
    int fewest, most;       /* ranks on the smallest node, and on the largest */
    int *order;             /* all ranks, by node, then by locality, then by rank */
    int *start;             /* where each node begins in `order`; one more entry ends the last */
    int *node_of, *place;   /* of each rank: its node, and its index in `order` */
    struct iccl_domains domains;

    struct iccl_tree flat;    /* one level of all ranks */
    struct iccl_tree shallow; /* one rank a node goes on, for the fewest messages */
    struct iccl_tree broad;   /* every rank carries a shard between nodes */
    struct iccl_tree
        wide; /* the same with all nodes in one level, so a value is encoded only once */
};

/* `node_of` numbers the nodes from 0 without gaps. `localities` is by rank too, or NULL. */
infinicclResult_t iccl_layout_init(struct iccl_layout *layout, int rank, int size,
                                   const int *node_of, const struct iccl_locality *localities);
void iccl_layout_release(struct iccl_layout *layout);

/* The ranks of this rank's innermost domain, as one level. */
struct iccl_level iccl_layout_domain_level(const struct iccl_layout *layout, int owners);

static inline int iccl_layout_count(const struct iccl_layout *layout, int node)
{
    return layout->start[node + 1] - layout->start[node];
}

static inline int iccl_layout_rank(const struct iccl_layout *layout, int node, int local)
{
    return layout->order[layout->start[node] + local];
}

static inline struct iccl_places iccl_layout_node(const struct iccl_layout *layout, int node)
{
    return (struct iccl_places){layout->start[node], iccl_layout_count(layout, node)};
}

/* As iccl_places_agent, for ranks. */
static inline int iccl_layout_agent(const struct iccl_layout *layout, struct iccl_places domain,
                                    int rank)
{
    return layout->order[iccl_places_agent(domain, layout->place[rank])];
}

static inline int iccl_level_member(const struct iccl_level *level, int index)
{
    return level->members ? level->members[index] : index;
}

#endif
