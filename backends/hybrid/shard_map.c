#include "backends/hybrid/shard_map.h"

#include "backends/shape.h"
#include "common/util/types.h"

#define BYTES_PER_RANK (512 * ICCL_KIB)
#define LARGEST_SLICE (16 * ICCL_MIB)
/* Each shard costs a call in every island, so a small slice has few owners. */
#define LEAST_SHARD (32 * ICCL_KIB)
#define LARGEST_ELEMENT 8

infinicclResult_t iccl_shard_map_init(struct iccl_shard_map *map, const struct iccl_team *team)
{
    *map = (struct iccl_shard_map){.team = team};
    bool seen[ICCL_DEVICES] = {0};
    for (int rank = 0; rank < team->size; rank++) {
        enum iccl_device_id vendor = team->members[rank]->vendor;
        if (seen[vendor])
            continue;
        seen[vendor] = true;
        map->island_of[vendor] = map->count;
        ICCL_TRY(iccl_island_init(&map->islands[map->count++], team, vendor));
    }
    map->slice_bytes = iccl_max(iccl_min(team->size * BYTES_PER_RANK, LARGEST_SLICE),
                                (size_t)team->size * LARGEST_ELEMENT);
    map->shard_bytes = iccl_round_up(iccl_divide_up(map->slice_bytes, iccl_max(map->count, 1)), 64);
    return infinicclSuccess;
}

void iccl_shard_map_release(struct iccl_shard_map *map)
{
    for (int i = 0; i < map->count; i++)
        free(map->islands[i].ranks);
}

int iccl_shard_map_proxy(const struct iccl_shard_map *map, int island, int owner)
{
    const struct iccl_island *there = &map->islands[island];
    return there->place[owner] >= 0 ? owner : there->ranks[owner % there->size];
}

/* How far a slice moves on in the buffer, or in each block. */
static size_t stride(const struct iccl_shard_map *map, const struct iccl_call *call)
{
    return map->slice_bytes / iccl_type_size(call->type) /
           (iccl_shape_has_split(call->kind) ? map->team->size : 1);
}

size_t iccl_shard_map_slices(const struct iccl_shard_map *map, const struct iccl_call *call)
{
    return iccl_divide_up(call->count, stride(map, call));
}

/* Islands own equal shares whatever their sizes: one that owned more would send more. */
struct iccl_range iccl_shard_map_shard(const struct iccl_shard_map *map,
                                       const struct iccl_call *call, size_t slice, int owner)
{
    /* Where a call has a block for each rank, those are the shards. */
    for (enum iccl_call_side side = 0; side < ICCL_SIDES; side++)
        if (iccl_shape_is_split(call->kind, side))
            return iccl_range_slice(iccl_shape_block(map->team, call, side, owner),
                                    stride(map, call), slice);
    int home = iccl_shard_map_island(map, owner);
    const struct iccl_island *island = &map->islands[home];
    struct iccl_range all =
        iccl_range_slice((struct iccl_range){0, call->count}, stride(map, call), slice);
    struct iccl_range share = iccl_range_slice(all, iccl_divide_up(all.count, map->count), home);
    size_t length = iccl_max(iccl_divide_up(share.count, island->size),
                             LEAST_SHARD / iccl_type_size(call->type));
    return iccl_range_slice(share, length, island->place[owner]);
}
