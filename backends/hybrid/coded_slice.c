#include "backends/hybrid/coded_slice.h"

#include "backends/compression.h"

#define ALIGNMENT 256
#define LENGTH_SLOTS 3

/* From the wave that writes a buffer to the last that reads it; see the pipeline's stages. */
static const unsigned char slots[ICCL_CODED_BUFFERS] = {
    [ICCL_SENT_TERMS] = 3,  [ICCL_RECEIVED_TERMS] = 2,
    [ICCL_SENT_RESULT] = 4, [ICCL_RECEIVED_RESULTS] = 2,
    [ICCL_NODE_TERMS] = 1,  [ICCL_HELD_TERMS] = 4,
    [ICCL_OWNED] = 4,       [ICCL_HELD_RESULTS] = 2,
    [ICCL_WORKSPACE] = 1,   [ICCL_RANGE] = 1};

struct iccl_coded_slice iccl_coded_slice_at(struct iccl_coded_call *coded,
                                            const struct iccl_call *call, size_t index)
{
    const struct iccl_shard_map *map = coded->map;
    const int self = map->team->rank;
    return (struct iccl_coded_slice){coded,
                                     map,
                                     call,
                                     index,
                                     self,
                                     map->island_of[self],
                                     iccl_shard_map_shard(map, call, index, self)};
}

static bool stays_with_owner(const struct iccl_call *call, enum iccl_crossing crossing)
{
    return call->kind == (crossing == ICCL_TO_OWNER ? ICCL_ALL_GATHER : ICCL_REDUCE_SCATTER);
}

static bool meets_root(const struct iccl_call *call, enum iccl_crossing crossing)
{
    return call->kind == (crossing == ICCL_TO_OWNER ? ICCL_BROADCAST : ICCL_REDUCE);
}

int iccl_coded_holders(const struct iccl_coded_slice *slice, enum iccl_crossing crossing)
{
    return stays_with_owner(slice->call, crossing) || meets_root(slice->call, crossing)
               ? 1
               : slice->map->count;
}

int iccl_coded_holder(const struct iccl_coded_slice *slice, enum iccl_crossing crossing, int owner,
                      int index)
{
    return stays_with_owner(slice->call, crossing) ? owner
           : meets_root(slice->call, crossing)     ? slice->call->root
                                                   : iccl_shard_map_proxy(slice->map, index, owner);
}

bool iccl_coded_next_held(const struct iccl_coded_slice *slice, enum iccl_crossing crossing,
                          struct iccl_held_shard *held)
{
    held->first += held->range.count;
    held->offset += iccl_message_capacity(slice->coded->types[crossing], held->range.count);
    held->range.count = 0;
    while (!held->range.count && ++held->owner < slice->map->team->size)
        if (iccl_coded_holder(slice, crossing, held->owner, slice->home) == slice->self)
            held->range = iccl_shard_map_shard(slice->map, slice->call, slice->index, held->owner);
    return held->range.count;
}

struct iccl_held_shard iccl_coded_all_held(const struct iccl_coded_slice *slice,
                                           enum iccl_crossing crossing)
{
    struct iccl_held_shard held = ICCL_BEFORE_HELD;
    while (iccl_coded_next_held(slice, crossing, &held))
        continue;
    return held;
}

size_t iccl_coded_offset(const struct iccl_coded_slice *slice, enum iccl_coded_buffer buffer)
{
    return slice->coded->starts[buffer] +
           slice->index % slots[buffer] * slice->coded->slot_bytes[buffer];
}

size_t iccl_coded_call_bytes(const struct iccl_team *team)
{
    return iccl_round_up(sizeof(struct iccl_coded_call) +
                             sizeof(uint64_t) * ICCL_MAILBOXES * LENGTH_SLOTS * team->size,
                         ALIGNMENT);
}

uint64_t *iccl_coded_lengths(const struct iccl_coded_slice *slice, enum iccl_coded_buffer mailbox)
{
    return slice->coded->lengths +
           (slice->index % LENGTH_SLOTS * ICCL_MAILBOXES + mailbox) * slice->map->team->size;
}

size_t iccl_coded_budget(const struct iccl_coded_call *coded, enum iccl_crossing crossing,
                         size_t count)
{
    if (!coded->map->by_node)
        return 0;
    return iccl_compression_has_usual_size(coded->codec)
               ? iccl_message_usual_bytes(coded->codec, coded->types[crossing], count)
               : iccl_message_capacity(coded->types[crossing], count);
}

static void make_room(const struct iccl_coded_slice *slice)
{
    const infinicclDataType_t *types = slice->coded->types;
    const size_t size = iccl_type_size(slice->call->type), own = slice->own.count;
    const struct iccl_held_shard terms = iccl_coded_all_held(slice, ICCL_TO_OWNER),
                                 results = iccl_coded_all_held(slice, ICCL_FROM_OWNER);
    const size_t result = iccl_message_capacity(types[ICCL_FROM_OWNER], own);
    const bool collects = slice->map->by_node && iccl_kind_reduces(slice->call->kind);
    const size_t bytes[ICCL_CODED_BUFFERS] = {
        [ICCL_SENT_TERMS] = terms.offset,
        [ICCL_RECEIVED_TERMS] = iccl_coded_holders(slice, ICCL_TO_OWNER) *
                                iccl_message_capacity(types[ICCL_TO_OWNER], own),
        [ICCL_SENT_RESULT] = result,
        [ICCL_RECEIVED_RESULTS] = results.offset,
        [ICCL_NODE_TERMS] =
            collects ? terms.first * size * iccl_shard_map_size(slice->map, slice->home) : 0,
        [ICCL_HELD_TERMS] = terms.first * iccl_type_size(types[ICCL_TO_OWNER]),
        [ICCL_OWNED] = own * size,
        [ICCL_HELD_RESULTS] = results.first * size,
        [ICCL_WORKSPACE] = iccl_max(iccl_max(terms.offset, result), ICCL_RANGE_WORKSPACE),
        [ICCL_RANGE] = sizeof(double)};
    for (int buffer = 0; buffer < ICCL_CODED_BUFFERS; buffer++)
        slice->coded->slot_bytes[buffer] =
            iccl_max(slice->coded->slot_bytes[buffer], iccl_round_up(bytes[buffer], ALIGNMENT));
}

void iccl_coded_call_init(struct iccl_coded_call *coded, const struct iccl_shard_map *map,
                          const struct iccl_call *call)
{
    struct iccl_compress compress;
    iccl_compress_parse(map->team->settings.compress, &compress);
    /* As on the native backend, a node's sum of halves is not rounded on its way. */
    const bool widens = map->by_node && map->count < map->team->size && iccl_call_sums(call) &&
                        iccl_floats_are_half(call->type) && iccl_codec_may_be_lossy(compress.id);
    *coded = (struct iccl_coded_call){
        .map = map,
        .codec = compress.id == ICCL_CODEC_LOSSLESS ? ICCL_CODEC_EXPONENT : compress.id,
        .bound = compress.bound,
        .types = {widens ? infinicclFloat32 : call->type, call->type}};
    /* The last slice is the shortest, but it is cut in another way. */
    const size_t ends[] = {0, iccl_shard_map_slices(map, call) - 1};
    for (size_t i = 0; i < ICCL_LENGTH(ends); i++) {
        const struct iccl_coded_slice slice = iccl_coded_slice_at(coded, call, ends[i]);
        make_room(&slice);
    }
    for (int buffer = 0; buffer < ICCL_CODED_BUFFERS; buffer++)
        coded->starts[buffer + 1] = coded->starts[buffer] + iccl_min(slots[buffer], ends[1] + 1) *
                                                                coded->slot_bytes[buffer];
}
