/*
 * One beat of the pipeline between islands. A slice takes four, and four slices are under way:
 *
 *   collect     each island reduces every shard to its proxy; or the input comes to the host
 *   converge    proxies send to owners, who reduce; or a Broadcast's root deals out the shards
 *   diverge     owners send to their proxies; or to a Reduce's root
 *   deliver     proxies broadcast in their islands; or the result goes to the user's buffer
 *
 * The first and the last are calls for the island and copies; the others cross in host memory.
 */
#ifndef ICCL_HYBRID_BEAT_H
#define ICCL_HYBRID_BEAT_H

#include "backends/hybrid/chart.h"

#define ICCL_BEAT_STAGES 4

struct iccl_beat {
    struct iccl_chart chart;
    void *stream; /* the owner's, for the copies and the island's calls */
    char *memory;
    size_t *blocks;

    /* What iccl_beat_plan leaves for the two backends to run. Roots are the team's ranks. */
    struct iccl_call *island_calls, cross_calls[2];
    int island_count, cross_count;
    struct iccl_part parts[2];
};

/* These need the rank's device to be current. A zeroed beat may be released. */
infinicclResult_t iccl_beat_init(struct iccl_beat *beat, const struct iccl_team *team);
void iccl_beat_release(struct iccl_beat *beat);

size_t iccl_beats_in(const struct iccl_beat *beat, const struct iccl_call *call);

/* Describes the calls of beat `index` of a collective, and enqueues its copies. */
infinicclResult_t iccl_beat_plan(struct iccl_beat *beat, const struct iccl_call *call,
                                 size_t index);
/* Once its cross calls have ended: reduces what has converged. */
void iccl_beat_reduce(const struct iccl_beat *beat, const struct iccl_call *call, size_t index);

#endif
