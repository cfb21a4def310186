/*
 * Who handles what when a collective crosses islands. A call goes in slices, and each rank owns a
 * shard of each slice. In every island one rank is the owner's proxy; in its own, that is itself.
 *
 * The islands are the vendors. A team of one vendor crosses only to compress, and they are its
 * nodes.
 */
#ifndef ICCL_HYBRID_SHARD_MAP_H
#define ICCL_HYBRID_SHARD_MAP_H

#include "backends/call.h"
#include "backends/team.h"

struct iccl_shard_map {
    const struct iccl_team *team;
    bool by_node;
    int count;
    int *island_of, *place; /* of each rank */
    int *ranks, *starts;    /* island by island; and where each begins there, and the last ends */
    size_t slice_bytes;     /* all shards of a slice together have at most so many */
    size_t shard_bytes;     /* and one shard */
};

infinicclResult_t iccl_shard_map_init(struct iccl_shard_map *map, const struct iccl_team *team);
void iccl_shard_map_release(struct iccl_shard_map *map);

static inline int iccl_shard_map_size(const struct iccl_shard_map *map, int island)
{
    return map->starts[island + 1] - map->starts[island];
}

static inline int iccl_shard_map_member(const struct iccl_shard_map *map, int island, int place)
{
    return map->ranks[map->starts[island] + place];
}

int iccl_shard_map_proxy(const struct iccl_shard_map *map, int island, int owner);

size_t iccl_shard_map_slices(const struct iccl_shard_map *map, const struct iccl_call *call);

/* Where a shard lies in the buffer that has them all, in elements. Its count is a shared fact. */
struct iccl_range iccl_shard_map_shard(const struct iccl_shard_map *map,
                                       const struct iccl_call *call, size_t slice, int owner);

/* Data crosses twice: to a shard's owner, and from there. */
enum iccl_crossing { ICCL_TO_OWNER, ICCL_FROM_OWNER, ICCL_CROSSINGS };

/* Splits a lossy codec's bound between the two, and the first half among the terms that cross. */
struct iccl_error_share iccl_shard_map_share(const struct iccl_shard_map *map,
                                             const struct iccl_call *call,
                                             enum iccl_crossing crossing);

#endif
