/*
 * Who handles what when a collective crosses islands. A call goes in slices, and each rank owns a
 * shard of each slice. In every island one rank is the owner's proxy; in its own, that is itself.
 */
#ifndef ICCL_HYBRID_CHART_H
#define ICCL_HYBRID_CHART_H

#include "backends/call.h"
#include "backends/island.h"

struct iccl_chart {
    const struct iccl_team *team;
    struct iccl_island islands[ICCL_DEVICES];
    int count;
    int island_of[ICCL_DEVICES]; /* by vendor */
    size_t slice_bytes;          /* all shards of a slice together have at most so many */
    size_t shard_bytes;          /* and one shard */
};

infinicclResult_t iccl_chart_init(struct iccl_chart *chart, const struct iccl_team *team);
void iccl_chart_release(struct iccl_chart *chart);

static inline int iccl_chart_island(const struct iccl_chart *chart, int rank)
{
    return chart->island_of[chart->team->members[rank]->vendor];
}

int iccl_chart_proxy(const struct iccl_chart *chart, int island, int owner);

size_t iccl_chart_slices(const struct iccl_chart *chart, const struct iccl_call *call);

/* Where a shard lies in the buffer that has them all, in elements. Its count is a shared fact. */
struct iccl_range iccl_chart_shard(const struct iccl_chart *chart, const struct iccl_call *call,
                                   size_t slice, int owner);

#endif
