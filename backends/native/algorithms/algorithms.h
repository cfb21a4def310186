/*
 * The algorithms, and the choice among them. The choice rests only on what all ranks share: the
 * layout, the call's signature and the settings.
 *
 * No rank ends a collective before it has heard, directly or through others, from every rank.
 * Messages carry the signature, so no rank returns Success from a call that another made
 * differently.
 */
#ifndef ICCL_NATIVE_ALGORITHMS_H
#define ICCL_NATIVE_ALGORITHMS_H

#include "backends/native/algorithms/plan.h"
#include "common/settings/tuning.h"

/* The most bytes in the whole buffer of a bundled call. Scratch memory holds three such. */
static inline size_t iccl_bruck_bytes(const struct iccl_tuning *tuning)
{
    return 4 * tuning->wave;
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
    bool then_barrier;         /* the algorithm alone does not hear from every rank */
    size_t wave;
};

/* Chooses for plan->call. */
void iccl_schedule_begin(struct iccl_schedule *schedule, const struct iccl_plan *plan);
/* Of the algorithm that was chosen, for a profile. */
const char *iccl_schedule_name(const struct iccl_schedule *schedule);
/* Replaces the plan's steps with the next wave, which may be empty. There must be one. */
void iccl_schedule_next(struct iccl_schedule *schedule, struct iccl_plan *plan);

iccl_algorithm iccl_barrier_tree;
iccl_algorithm iccl_reduce_everywhere;
iccl_algorithm iccl_reduce_tree; /* AllReduce and Reduce */
iccl_algorithm iccl_reduce_scatter_flat;
iccl_algorithm iccl_reduce_scatter_by_node;
iccl_algorithm iccl_all_gather_by_node;
iccl_algorithm iccl_broadcast_on_node;
iccl_algorithm iccl_broadcast_tree;
iccl_algorithm iccl_direct;        /* each block straight from its rank to its rank */
iccl_algorithm iccl_direct_sealed; /* a compressed AllToAllV whose part is replicated */
iccl_algorithm iccl_all_gather_bruck;
iccl_algorithm iccl_all_to_all_bruck;
iccl_algorithm iccl_rooted_bruck; /* Gather and Scatter */
iccl_algorithm iccl_reduce_scatter_bruck;

#endif
