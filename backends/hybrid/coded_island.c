/* A vendor's island has its library's Reduce and Broadcast. A node has only Sends, and our kernel.
 */
#include "backends/hybrid/coded_wave.h"
#include "backends/shape.h"

/* Where a shard lies in one of the user's buffers, which may have only this rank's block. */
static struct iccl_range user_range(const struct iccl_coded_slice *slice, enum iccl_call_side side,
                                    struct iccl_range shard)
{
    if (iccl_shape_is_split(slice->call->kind, !side))
        shard.offset -= iccl_shape_block(slice->map->team, slice->call, !side, slice->self).offset;
    return shard;
}

/* A call with the user's buffer at one end, and ours at the other if it has two. */
static struct iccl_call *with_user(struct iccl_coded_wave *wave, const struct iccl_call *call,
                                   enum iccl_kind kind, int peer, enum iccl_call_side side,
                                   struct iccl_range range, char *ours)
{
    char *user = iccl_shape_buffer(call, side) + range.offset * iccl_type_size(call->type);
    struct iccl_call *inner =
        iccl_coded_wave_call(wave, kind, peer, side == ICCL_INPUT ? user : ours,
                             side == ICCL_INPUT ? ours : user, range.count);
    inner->on_device[side] = call->on_device[side];
    return inner;
}

static void copy(struct iccl_coded_wave *wave, const struct iccl_coded_slice *slice,
                 enum iccl_call_side side, struct iccl_range shard, char *ours)
{
    const struct iccl_range range = user_range(slice, side, shard);
    if (wave->has_kernels)
        with_user(wave, slice->call, ICCL_SEND, slice->self, side, range, ours);
    else
        iccl_task_copy(wave->task, side, range, ours);
}

static void copy_held(struct iccl_coded_wave *wave, const struct iccl_coded_slice *slice,
                      enum iccl_call_side side, char *ours)
{
    for (struct iccl_held_shard held = ICCL_BEFORE_HELD;
         iccl_coded_next_held(slice, side == ICCL_INPUT ? ICCL_TO_OWNER : ICCL_FROM_OWNER, &held);)
        copy(wave, slice, side, held.range, ours + held.first * iccl_type_size(slice->call->type));
}

/* Each shard, from the input to its proxy or from there to the output. */
static void meet_proxies(struct iccl_coded_wave *wave, const struct iccl_coded_slice *slice,
                         enum iccl_call_side side, char *ours, size_t member_stride)
{
    const struct iccl_shard_map *map = slice->map;
    const struct iccl_call *call = slice->call;
    const bool collects = side == ICCL_INPUT;
    for (int owner = 0; owner < map->team->size; owner++) {
        const struct iccl_range range = iccl_shard_map_shard(map, call, slice->index, owner);
        const int proxy = iccl_shard_map_proxy(map, slice->home, owner);
        if (!range.count)
            continue;
        if (!map->by_node) {
            /* The CPU ranks have a team of their own. */
            const int root = map->team->device->id == ICCL_DEVICE_CPU ? map->place[proxy] : proxy;
            with_user(wave, call, collects ? ICCL_REDUCE : ICCL_BROADCAST, root, side, range, ours)
                ->op = iccl_call_partial_op(call);
        } else if (proxy != slice->self) {
            with_user(wave, call, collects ? ICCL_SEND : ICCL_RECV, proxy, side, range, ours);
        }
        if (proxy != slice->self)
            continue;
        for (int i = 0; map->by_node && i < iccl_shard_map_size(map, slice->home); i++) {
            const int member = iccl_shard_map_member(map, slice->home, i);
            char *place = ours + i * member_stride;
            if (member == slice->self)
                copy(wave, slice, side, range, place);
            else
                iccl_coded_wave_call(wave, collects ? ICCL_RECV : ICCL_SEND, member, place, place,
                                     range.count);
        }
        ours += range.count * iccl_type_size(call->type);
    }
}

static bool needs_kernel(const struct iccl_coded_slice *slice)
{
    return slice->map->by_node && iccl_kind_reduces(slice->call->kind) &&
           (iccl_shard_map_size(slice->map, slice->home) > 1 ||
            slice->coded->types[ICCL_TO_OWNER] != slice->call->type);
}

static size_t held_bytes(const struct iccl_coded_slice *slice)
{
    return iccl_coded_all_held(slice, ICCL_TO_OWNER).first * iccl_type_size(slice->call->type);
}

void iccl_coded_collect(struct iccl_coded_wave *wave, const struct iccl_coded_slice *slice)
{
    char *ours =
        iccl_coded_elements(slice, needs_kernel(slice) ? ICCL_NODE_TERMS : ICCL_HELD_TERMS);
    if (iccl_kind_reduces(slice->call->kind))
        meet_proxies(wave, slice, ICCL_INPUT, ours, held_bytes(slice));
    else
        copy_held(wave, slice, ICCL_INPUT, ours);
}

void iccl_coded_reduce_node(struct iccl_coded_wave *wave, const struct iccl_coded_slice *slice)
{
    if (!needs_kernel(slice))
        return;
    const size_t bytes = held_bytes(slice);
    const struct iccl_kernel_call kernel = {
        .kind = ICCL_KERNEL_REDUCE,
        .type = slice->call->type,
        .result_type = slice->coded->types[ICCL_TO_OWNER],
        .op = iccl_call_partial_op(slice->call),
        .terms = iccl_shard_map_size(slice->map, slice->home),
        .own_term = -1,
        .stride = bytes,
        .device = iccl_coded_elements(slice, ICCL_NODE_TERMS),
        .message_count = bytes > 0,
        .messages = {{.elements = iccl_coded_elements(slice, ICCL_HELD_TERMS),
                      .count = bytes / iccl_type_size(slice->call->type)}}};
    iccl_coded_wave_compute(wave, &kernel);
}

void iccl_coded_deliver(struct iccl_coded_wave *wave, const struct iccl_coded_slice *slice)
{
    /* A kernel parts the library's groups, which a rank that has no work must part alike. */
    static const struct iccl_kernel_call nothing = {.kind = ICCL_KERNEL_DECODE, .message_count = 1};
    if (wave->has_kernels && !wave->kernel_count)
        iccl_coded_wave_compute(wave, &nothing);
    char *ours = iccl_coded_elements(slice, ICCL_HELD_RESULTS);
    if (slice->call->kind == ICCL_REDUCE || slice->call->kind == ICCL_REDUCE_SCATTER)
        copy_held(wave, slice, ICCL_OUTPUT, ours);
    else
        meet_proxies(wave, slice, ICCL_OUTPUT, ours, 0);
}
