/*
 * abs and rel: round to a grid, take differences of neighbours, and give each group of them one bit
 * width. What the grid cannot hold within the bound is an escape, and keeps its bits.
 *
 *   code     the step, as a double; then chunks
 *   chunk    each group's width; the packed groups; a mask of the groups with escapes; those
 *   escapes  a mask of the elements; whether they are all alike; their values, or that one
 */
#include <float.h>
#include <math.h>

#include "common/util/macros.h"
#include "devices/cpu/codecs/builtin.h"
#include "devices/cpu/codecs/bytes.h"
#include "devices/cpu/codecs/floats.h"
#include "devices/cpu/codecs/loops.h"

#define GROUPS ICCL_CHUNK_GROUPS
#define CHUNK (GROUPS * ICCL_GROUP)
#define LEAD 16 /* keeps the points aligned, and ends with the one before the first */

/* Small enough for the first-level cache. */
struct chunk {
    const struct iccl_codec_loops *loops;
    infinicclDataType_t type;
    size_t size, count, groups;
    _Alignas(64) uint32_t lead_and_points[LEAD + CHUNK];
    int32_t misses[CHUNK];
    char values[CHUNK * sizeof(double)]; /* if they are halves, or fewer than whole groups */
    uint8_t widths[GROUPS], packed[CHUNK * sizeof(uint32_t) + ICCL_PACK_SLACK];
};

static uint32_t *points_of(struct chunk *chunk)
{
    return chunk->lead_and_points + LEAD;
}

static void begin(struct chunk *chunk, const void *loops, infinicclDataType_t type)
{
    chunk->loops = loops;
    chunk->type = type;
    chunk->size = iccl_type_size(type);
    points_of(chunk)[CHUNK - 1] = 0;
}

static void advance(struct chunk *chunk, size_t left)
{
    chunk->count = iccl_min(left, CHUNK);
    chunk->groups = iccl_divide_up(chunk->count, ICCL_GROUP);
    points_of(chunk)[-1] = points_of(chunk)[CHUNK - 1];
}

static bool is_direct(const struct chunk *chunk)
{
    return !iccl_floats_are_half(chunk->type) && chunk->count % ICCL_GROUP == 0;
}

static bool quantise(struct chunk *chunk, const struct iccl_grid *grid, const char *from)
{
    size_t whole = chunk->groups * ICCL_GROUP, size = iccl_max(chunk->size, sizeof(float));
    if (iccl_floats_are_half(chunk->type))
        iccl_floats_widen(chunk->type, from, chunk->count, chunk->values);
    else if (!is_direct(chunk))
        memcpy(chunk->values, from, chunk->count * size);
    memset(chunk->values + chunk->count * size, 0, (whole - chunk->count) * size);
    return chunk->loops->quantise[size == sizeof(double)](
        grid, is_direct(chunk) ? from : chunk->values, whole, points_of(chunk), chunk->misses);
}

/* An escape repeats the point before it, which costs no bits. Returns the mask of groups. */
static uint32_t find_escapes(struct chunk *chunk, uint32_t masks[GROUPS])
{
    uint32_t groups = 0, *points = points_of(chunk);
    for (size_t group = 0; group < chunk->groups; group++) {
        uint32_t mask = 0, *point = points + group * ICCL_GROUP;
        for (size_t i = 0; i < ICCL_GROUP; i++)
            mask |= (uint32_t)chunk->misses[group * ICCL_GROUP + i] >> 31 << i;
        masks[group] = mask;
        groups |= (uint32_t)(mask != 0) << group;
        for (; mask; mask &= mask - 1)
            point[__builtin_ctz(mask)] = point[__builtin_ctz(mask) - 1];
    }
    return groups;
}

static inline bool write_escapes(struct iccl_writer *out, uint32_t mask, const char *group,
                                 size_t size)
{
    char values[ICCL_GROUP * sizeof(double)];
    size_t bytes = 0;
    for (uint32_t rest = mask; rest; rest &= rest - 1, bytes += size)
        memcpy(values + bytes, group + __builtin_ctz(rest) * size, size);
    uint8_t alike = memcmp(values, values + size, bytes - size) == 0;
    return iccl_write(out, &mask, sizeof mask) && iccl_write(out, &alike, 1) &&
           iccl_write(out, values, alike ? size : bytes);
}

static bool encode_chunk(struct chunk *chunk, const struct iccl_grid *grid, const char *from,
                         struct iccl_writer *out)
{
    uint32_t masks[GROUPS], groups = quantise(chunk, grid, from) ? find_escapes(chunk, masks) : 0;
    size_t bytes = chunk->loops->pack(points_of(chunk), chunk->groups * ICCL_GROUP, chunk->widths,
                                      chunk->packed);
    bool fits = iccl_write(out, chunk->widths, chunk->groups) &&
                iccl_write(out, chunk->packed, bytes) && iccl_write(out, &groups, sizeof groups);
    for (; fits && groups; groups &= groups - 1) {
        size_t group = __builtin_ctz(groups);
        const char *values = from + group * ICCL_GROUP * chunk->size;
        fits = chunk->size == sizeof(float)
                   ? write_escapes(out, masks[group], values, sizeof(float))
                   : write_escapes(out, masks[group], values, chunk->size);
    }
    return fits;
}

static size_t encode(void *state, infinicclDataType_t type, const void *data, size_t count,
                     double bound, void *code, size_t room)
{
    struct iccl_grid grid = iccl_grid_lay(type, bound);
    struct iccl_writer out = {code, room};
    struct chunk chunk;
    begin(&chunk, state, type);
    bool fits = iccl_write(&out, &grid.step, sizeof grid.step);
    for (size_t done = 0; fits && done < count; done += CHUNK) {
        advance(&chunk, count - done);
        fits = encode_chunk(&chunk, &grid, (const char *)data + done * chunk.size, &out);
    }
    return fits ? room - out.room : 0;
}

static inline bool read_escapes(struct iccl_reader *in, size_t first, size_t count, size_t size,
                                char *to)
{
    uint32_t mask;
    uint8_t alike;
    if (!iccl_read(in, &mask, sizeof mask) || !iccl_read(in, &alike, 1) || !mask ||
        first + 31 - __builtin_clz(mask) >= count)
        return false;
    const uint8_t *value = iccl_take(in, alike ? size : size * __builtin_popcount(mask));
    for (; value && mask; mask &= mask - 1, value += alike ? 0 : size)
        memcpy(to + (first + __builtin_ctz(mask)) * size, value, size);
    return value;
}

static bool read_points(struct chunk *chunk, struct iccl_reader *in)
{
    const uint8_t *widths = iccl_take(in, chunk->groups);
    size_t bytes = 0;
    for (size_t group = 0; widths && group < chunk->groups; group++) {
        if (widths[group] > 32)
            return false;
        bytes += widths[group] * ICCL_GROUP / 8;
    }
    if (!widths || !iccl_read(in, chunk->packed, bytes))
        return false;
    memset(chunk->packed + bytes, 0, ICCL_PACK_SLACK);
    chunk->loops->unpack(widths, chunk->packed, chunk->groups * ICCL_GROUP, points_of(chunk));
    return true;
}

static bool decode_chunk(struct chunk *chunk, double step, struct iccl_reader *in, char *to)
{
    uint32_t groups;
    if (!read_points(chunk, in) || !iccl_read(in, &groups, sizeof groups))
        return false;
    chunk->loops->restore[chunk->size == sizeof(double)](
        step, points_of(chunk), chunk->groups * ICCL_GROUP, is_direct(chunk) ? to : chunk->values);
    if (iccl_floats_are_half(chunk->type))
        iccl_floats_narrow(chunk->type, chunk->values, chunk->count, to);
    else if (!is_direct(chunk))
        memcpy(to, chunk->values, chunk->count * chunk->size);
    bool sound = true;
    for (; sound && groups; groups &= groups - 1) {
        size_t first = __builtin_ctz(groups) * ICCL_GROUP;
        sound = chunk->size == sizeof(float)
                    ? read_escapes(in, first, chunk->count, sizeof(float), to)
                    : read_escapes(in, first, chunk->count, chunk->size, to);
    }
    return sound;
}

static infinicclResult_t decode(void *state, infinicclDataType_t type, const void *code,
                                size_t bytes, void *data, size_t count)
{
    struct iccl_reader in = {code, bytes};
    struct chunk chunk;
    double step;
    begin(&chunk, state, type);
    bool sound = iccl_read(&in, &step, sizeof step) && step > 0 &&
                 step <= (type == infinicclFloat64 ? DBL_MAX : FLT_MAX);
    for (size_t done = 0; sound && done < count; done += CHUNK) {
        advance(&chunk, count - done);
        sound = decode_chunk(&chunk, step, &in, (char *)data + done * chunk.size);
    }
    return sound && !in.left ? infinicclSuccess : infinicclRemoteError;
}

const infinicclCodec iccl_codec_grid = {
    INFINICCL_CODEC_VERSION, true, iccl_codec_loops_open, NULL, encode, decode};
