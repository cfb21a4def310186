#include "backends/hybrid/shard_map.h"

#include <stdlib.h>

#include "backends/shape.h"
#include "common/util/types.h"

#define BYTES_PER_RANK (512 * ICCL_KIB)
#define LARGEST_SLICE (16 * ICCL_MIB)
/* Each shard costs a call in every island, so a small slice has few owners. */
#define LEAST_SHARD (32 * ICCL_KIB)
#define LARGEST_ELEMENT 8
/* What one GPU encodes at a time. It takes that much to outweigh the hosts' part of a wave. */
#define BYTES_PER_PROXY (4 * ICCL_MIB)

static bool share_island(const struct iccl_shard_map *map, int a, int b)
{
    const struct iccl_team *team = map->team;
    if (!map->by_node)
        return team->members[a]->vendor == team->members[b]->vendor;
    return team->settings.compress_when != ICCL_COMPRESS_EVERYWHERE &&
           iccl_team_same_node(team, a, b);
}

/* Islands are numbered in the order of their lowest ranks, which `ranks` holds meanwhile. */
static void find_islands(struct iccl_shard_map *map)
{
    const int size = map->team->size;
    for (int rank = 0; rank < size; rank++) {
        int island = map->count - 1;
        while (island >= 0 && !share_island(map, map->ranks[island], rank))
            island--;
        if (island < 0)
            map->ranks[island = map->count++] = rank;
        map->island_of[rank] = island;
        map->place[rank] = map->starts[island + 1]++;
    }
    for (int island = 0; island < map->count; island++)
        map->starts[island + 1] += map->starts[island];
    for (int rank = 0; rank < size; rank++)
        map->ranks[map->starts[map->island_of[rank]] + map->place[rank]] = rank;
}

infinicclResult_t iccl_shard_map_init(struct iccl_shard_map *map, const struct iccl_team *team)
{
    const size_t size = team->size;
    int *arrays = calloc(4 * size + 1, sizeof *arrays);
    if (!arrays)
        return iccl_fail_memory();
    *map = (struct iccl_shard_map){
        team, true, 0, arrays, arrays + size, arrays + 2 * size, arrays + 3 * size, 0, 0};
    for (int rank = 0; rank < team->size; rank++)
        map->by_node &= team->members[rank]->vendor == team->members[0]->vendor;
    find_islands(map);
    size_t fewest = size;
    for (int island = 0; island < map->count; island++)
        fewest = iccl_min(fewest, iccl_shard_map_size(map, island));
    map->slice_bytes = iccl_max(map->by_node ? fewest * BYTES_PER_PROXY
                                             : iccl_min(size * BYTES_PER_RANK, LARGEST_SLICE),
                                size * LARGEST_ELEMENT);
    map->shard_bytes = iccl_round_up(iccl_divide_up(map->slice_bytes, iccl_max(map->count, 1)), 64);
    return infinicclSuccess;
}

void iccl_shard_map_release(struct iccl_shard_map *map)
{
    free(map->island_of);
}

/* Where islands are alike, an owner's proxies have its place, and so often its network. */
int iccl_shard_map_proxy(const struct iccl_shard_map *map, int island, int owner)
{
    const int size = iccl_shard_map_size(map, island);
    const int turn = map->starts[map->island_of[owner]] + map->place[owner];
    return map->island_of[owner] == island ? owner
                                           : iccl_shard_map_member(map, island, turn % size);
}

/* How far a slice moves on in the buffer, or in each block. A root holds all of a slice. */
static size_t stride(const struct iccl_shard_map *map, const struct iccl_call *call)
{
    const size_t bytes =
        map->by_node && iccl_kind_has_root(call->kind) ? BYTES_PER_PROXY : map->slice_bytes;
    return bytes / iccl_type_size(call->type) /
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
    const int home = map->island_of[owner];
    struct iccl_range all =
        iccl_range_slice((struct iccl_range){0, call->count}, stride(map, call), slice);
    struct iccl_range share = iccl_range_slice(all, iccl_divide_up(all.count, map->count), home);
    size_t length = iccl_max(iccl_divide_up(share.count, iccl_shard_map_size(map, home)),
                             LEAST_SHARD / iccl_type_size(call->type));
    return iccl_range_slice(share, length, map->place[owner]);
}

struct iccl_error_share iccl_shard_map_share(const struct iccl_shard_map *map,
                                             const struct iccl_call *call,
                                             enum iccl_crossing crossing)
{
    const struct iccl_team *team = map->team;
    const bool crosses_once = iccl_shape_has_split(call->kind);
    struct iccl_error_share part = {crosses_once ? 1 : 0.5, 1,
                                    crossing == ICCL_FROM_OWNER && call->kind != ICCL_REDUCE, 0};
    if (iccl_call_sums(call) && crossing == ICCL_TO_OWNER) {
        part.share *= (call->op == infinicclAvg ? team->size : 1) / (double)(map->count - 1);
        part.spread = iccl_shard_map_size(map, map->island_of[team->rank]);
    } else if (iccl_call_sums(call) && call->op == infinicclSum) {
        part.spread = team->size;
    }
    return part;
}
