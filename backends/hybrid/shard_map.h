/*
 * Who handles what when a collective crosses islands. A call goes in slices, and each rank owns a
 * shard of each slice. In every island one rank is the owner's proxy; in its own, that is itself.
 */
#ifndef ICCL_HYBRID_SHARD_MAP_H
#define ICCL_HYBRID_SHARD_MAP_H

#include "backends/call.h"
#include "backends/island.h"

struct iccl_shard_map {
    const struct iccl_team *team;
    struct iccl_island islands[ICCL_DEVICES];
    int count;
    int island_of[ICCL_DEVICES]; /* by vendor */
    size_t slice_bytes;          /* all shards of a slice together have at most so many */
    size_t shard_bytes;          /* and one shard */
};

infinicclResult_t iccl_shard_map_init(struct iccl_shard_map *map, const struct iccl_team *team);
void iccl_shard_map_release(struct iccl_shard_map *map);

static inline int iccl_shard_map_island(const struct iccl_shard_map *map, int rank)
{
    return map->island_of[map->team->members[rank]->vendor];
}

int iccl_shard_map_proxy(const struct iccl_shard_map *map, int island, int owner);

size_t iccl_shard_map_slices(const struct iccl_shard_map *map, const struct iccl_call *call);

/* Where a shard lies in the buffer that has them all, in elements. Its count is a shared fact. */
struct iccl_range iccl_shard_map_shard(const struct iccl_shard_map *map,
                                       const struct iccl_call *call, size_t slice, int owner);

#endif
