#include "backends/hybrid/chart.h"

#include "common/util/types.h"

#define BYTES_PER_RANK (512 * ICCL_KIB)
#define LARGEST_SLICE (16 * ICCL_MIB)
/* Each shard costs a call in every island, so a small slice has few owners. */
#define LEAST_SHARD (32 * ICCL_KIB)
#define LARGEST_ELEMENT 8

infinicclResult_t iccl_chart_init(struct iccl_chart *chart, const struct iccl_team *team)
{
    *chart = (struct iccl_chart){.team = team};
    bool seen[ICCL_DEVICES] = {0};
    for (int rank = 0; rank < team->size; rank++) {
        enum iccl_device_id vendor = team->members[rank]->vendor;
        if (seen[vendor])
            continue;
        seen[vendor] = true;
        chart->island_of[vendor] = chart->count;
        ICCL_TRY(iccl_island_init(&chart->islands[chart->count++], team, vendor));
    }
    chart->slice_bytes = iccl_max(iccl_min(team->size * BYTES_PER_RANK, LARGEST_SLICE),
                                  (size_t)team->size * LARGEST_ELEMENT);
    chart->shard_bytes =
        iccl_round_up(iccl_divide_up(chart->slice_bytes, iccl_max(chart->count, 1)), 64);
    return infinicclSuccess;
}

void iccl_chart_release(struct iccl_chart *chart)
{
    for (int i = 0; i < chart->count; i++)
        free(chart->islands[i].ranks);
}

int iccl_chart_proxy(const struct iccl_chart *chart, int island, int owner)
{
    const struct iccl_island *there = &chart->islands[island];
    return there->place[owner] >= 0 ? owner : there->ranks[owner % there->size];
}

/* The blocks of a call that has one for each rank, which are then the shards. Otherwise NULL. */
static const struct iccl_blocks *blocks_of(const struct iccl_call *call)
{
    if (call->kind == ICCL_REDUCE_SCATTER)
        return &call->send_blocks;
    return call->kind == ICCL_ALL_GATHER ? &call->recv_blocks : NULL;
}

/* How far a slice moves on in the buffer, or in each block. */
static size_t stride(const struct iccl_chart *chart, const struct iccl_call *call)
{
    return chart->slice_bytes / iccl_type_size(call->type) /
           (blocks_of(call) ? chart->team->size : 1);
}

size_t iccl_chart_slices(const struct iccl_chart *chart, const struct iccl_call *call)
{
    return iccl_divide_up(call->count, stride(chart, call));
}

/* Islands own equal shares whatever their sizes: one that owned more would send more. */
struct iccl_range iccl_chart_shard(const struct iccl_chart *chart, const struct iccl_call *call,
                                   size_t slice, int owner)
{
    const struct iccl_blocks *blocks = blocks_of(call);
    if (blocks)
        return iccl_range_slice(iccl_call_block(call, blocks, owner), stride(chart, call), slice);
    int home = iccl_chart_island(chart, owner);
    const struct iccl_island *island = &chart->islands[home];
    struct iccl_range all =
        iccl_range_slice((struct iccl_range){0, call->count}, stride(chart, call), slice);
    struct iccl_range share = iccl_range_slice(all, iccl_divide_up(all.count, chart->count), home);
    size_t length = iccl_max(iccl_divide_up(share.count, island->size),
                             LEAST_SHARD / iccl_type_size(call->type));
    return iccl_range_slice(share, length, island->place[owner]);
}
