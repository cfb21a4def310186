/* Which ranks share a node, and the trees that reductions follow. The same facts on every rank. */
#ifndef ICCL_NATIVE_LAYOUT_H
#define ICCL_NATIVE_LAYOUT_H

#include <stdbool.h>

#include "common/util/error.h"

#define ICCL_RADIX_MAX 16
#define ICCL_LEVELS_MAX 16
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
    bool on_node; /* the members are exactly the ranks of this node */
};

struct iccl_tree {
    struct iccl_level levels[ICCL_LEVELS_MAX];
    int depth;    /* of the whole tree */
    int reached;  /* the levels that this rank is a member of */
    bool grouped; /* the first two levels are groups of a node's ranks, and then their leaders */
    int members[ICCL_LEVELS_MAX][2 * ICCL_RADIX_MAX];
};

struct iccl_layout {
    int rank, size;
    int nodes, node;
    int local_count, local; /* this node's ranks, and this rank's place among them */
    int fewest, most;       /* ranks on the smallest node, and on the largest */
    int *order;             /* all ranks, by node and then by rank */
    int *start;             /* where each node begins in `order`; one more entry ends the last */
    int *node_of, *place;   /* of each rank: its node, and its index in `order` */

    struct iccl_tree flat;    /* one level of all ranks */
    struct iccl_tree shallow; /* one rank a node goes on, for the fewest messages */
    struct iccl_tree broad;   /* every rank carries a shard between nodes */
    struct iccl_tree
        wide; /* the same with all nodes in one level, so a value is encoded only once */
};

/* `node_of` numbers the nodes from 0 without gaps. A layout must not be moved afterwards. */
infinicclResult_t iccl_layout_init(struct iccl_layout *layout, int rank, int size,
                                   const int *node_of);
void iccl_layout_release(struct iccl_layout *layout);

/* The ranks of this node as one level. */
struct iccl_level iccl_layout_node_level(const struct iccl_layout *layout, int owners);

static inline int iccl_layout_count(const struct iccl_layout *layout, int node)
{
    return layout->start[node + 1] - layout->start[node];
}

static inline int iccl_layout_rank(const struct iccl_layout *layout, int node, int local)
{
    return layout->order[layout->start[node] + local];
}

/*
 * The rank of `node` that handles the data of `rank` there. It is `rank` itself on its own node,
 * and the work is spread evenly on the others.
 */
static inline int iccl_layout_agent(const struct iccl_layout *layout, int node, int rank)
{
    int count = iccl_layout_count(layout, node);
    int local = (layout->place[rank] - layout->start[node]) % count;
    return iccl_layout_rank(layout, node, local < 0 ? local + count : local);
}

static inline int iccl_level_member(const struct iccl_level *level, int index)
{
    return level->members ? level->members[index] : index;
}

#endif
