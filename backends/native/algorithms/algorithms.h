/*
 * The algorithms, and the choice among them. The choice rests only on what all ranks share: the
 * layout, the call's signature and the settings.
 *
 * No rank ends a collective before it has heard, directly or through others, from every rank.
 * Messages carry the signature, so no rank returns Success from a call that another made
 * differently. The exception is a call whose signature *defers* that check: there a rank hears only
 * from those whose data it gets.
 */
#ifndef ICCL_NATIVE_ALGORITHMS_H
#define ICCL_NATIVE_ALGORITHMS_H

#include "backends/native/algorithms/messages.h"
#include "common/settings/tuning.h"

/* The largest whole buffer that passes through scratch memory, which holds three such. */
static inline size_t iccl_bruck_bytes(const struct iccl_tuning *tuning)
{
    return 4 * tuning->wave;
}

/* On a large node, blocks up to this size share messages: to copy them again costs less than one.
 */
static inline size_t iccl_node_block(const struct iccl_tuning *tuning)
{
    return tuning->shallow / 256;
}

/* The latency of a round between nodes is worth about this many messages. */
#define ICCL_ROUND_MESSAGES 6

struct iccl_schedule;

/* Appends this rank's steps of wave number `wave`. Returns whether another wave follows. */
typedef bool iccl_algorithm(const struct iccl_schedule *schedule, struct iccl_plan *plan,
                            size_t wave);

/* One collective's way through its waves. */
struct iccl_schedule {
    const struct iccl_tuning *tuning;
    iccl_algorithm *algorithm; /* NULL after the last wave */
    bool defers;               /* no message is sent only to be heard */
    bool then_barrier;         /* the algorithm alone does not hear from every rank */
    size_t wave;
};

/* Chooses for plan->call. */
void iccl_schedule_begin(struct iccl_schedule *schedule, const struct iccl_plan *plan);
/* Of the algorithm that was chosen, for a profile. */
const char *iccl_schedule_name(const struct iccl_schedule *schedule);
/* Replaces the plan's steps with the next wave, which may be empty. There must be one. */
void iccl_schedule_next(struct iccl_schedule *schedule, struct iccl_plan *plan);

/*
 * Costs are for p ranks on N nodes and a whole buffer of n bytes. A *hierarchical* algorithm has a
 * stage between nodes, and one for each depth of a node's domains (domains.h), as in XHC [3].
 *
 * [1] R. Rabenseifner: Optimization of Collective Reduction Operations. ICCS 2004, LNCS 3036.
 * [2] J. Bruck, C.-T. Ho, S. Kipnis, E. Upfal and D. Weathersby: Efficient Algorithms for
 *     All-to-All Communications in Multiport Message-Passing Systems. IEEE TPDS 8(11), 1997.
 * [3] Open MPI's collective component of that name, ompi/mca/coll/xhc.
 */

/* One-shot AllReduce, and a small node's Barrier: 1 round, and a rank reads (p - 1) n bytes. */
iccl_algorithm iccl_reduce_everywhere;

/*
 * AllReduce and Reduce, hierarchical and pipelined.
 * - Large: Rabenseifner's algorithm [1], a reduce-scatter by recursive halving and an allgather by
 *   recursive doubling, with a radix k of up to 16. It takes 2 log_k N rounds between nodes, and a
 *   node sends 2 n (N - 1) / N bytes.
 * - On one node without domains, or deterministic: the same with all members in one level, known
 *   as two-shot AllReduce. Compressed: with all nodes in one level.
 * - Small: recursive doubling [1] with radix 4, in log_4 N rounds of 3 n bytes.
 */
iccl_algorithm iccl_reduce_tree;

/* Barrier: that recursive doubling, with empty messages. */
iccl_algorithm iccl_barrier_tree;

/* Direct ReduceScatter: 1 round a slice, and a rank sends n (p - 1) / p bytes. */
iccl_algorithm iccl_reduce_scatter_flat;
/* These two are hierarchical and direct: 2 rounds a slice, and a node sends n (N - 1) / N bytes. */
iccl_algorithm iccl_reduce_scatter_by_node;
iccl_algorithm iccl_all_gather_by_node;
/* The same with a round for each depth of domains, which the ReduceScatter always has. */
iccl_algorithm iccl_all_gather_by_domain;
/* For small blocks: an AllReduce, of which each rank keeps its block. It costs what that does. */
iccl_algorithm iccl_reduce_scatter_by_all_reduce;

/* Shared-memory Broadcast: 1 round, in which the root writes n bytes once and the others read. */
iccl_algorithm iccl_broadcast_on_node;
/*
 * Pipelined k-ary tree of nodes, with k from 1 (a chain) to 8, and then of each node's domains.
 * With s slices it takes s + the tree's depth rounds, and a node sends up to k n bytes.
 */
iccl_algorithm iccl_broadcast_tree;

/* The part of that inside a node: from one rank to the receive buffers of all others. */
struct iccl_node_relay {
    int origin;
    const char *from;     /* where this rank has what it passes on */
    size_t bytes, length; /* of the whole, and of a slice */
    int fan_out;          /* among the parts of a domain; 0 for one broadcast to the whole node */
};

/* Adds a wave's steps, counted from that in which the origin has the first slice, like an
 * algorithm. */
bool iccl_plan_relay(struct iccl_plan *plan, const struct iccl_node_relay *relay, size_t wave);

/* Direct, or linear: each block goes straight to its rank, in 1 round of up to p - 1 messages. */
iccl_algorithm iccl_direct;
/* The same for a compressed AllToAllV whose part is replicated, so that it is encoded only once. */
iccl_algorithm iccl_direct_sealed;

/*
 * Bruck's AllGather [2] among nodes, with radix 8: log_8 N rounds, n (N - 1) / N bytes a node. A
 * tree collects each node's blocks before, and a broadcast follows.
 */
iccl_algorithm iccl_all_gather_bruck;
/* Bruck's AllToAll [2], with the cheapest radix k: log_k p rounds of n (k - 1) / k bytes a rank. */
iccl_algorithm iccl_all_to_all_bruck;
/* Gather and Scatter on an 8-nomial tree: log_8 p rounds, n (p - 1) / p bytes at the root. */
iccl_algorithm iccl_rooted_knomial;

#endif
