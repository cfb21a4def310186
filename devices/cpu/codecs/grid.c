/*
 * abs and rel: round to a grid, take differences of neighbours, and give each group of them one bit
 * width. What the grid cannot hold within the bound is an escape, and keeps its bits.
 *
 * The fast form:
 *   code     the step, as a double; then chunks
 *   chunk    each group's width; the packed groups; a mask of the groups with escapes; those
 *   escapes  a mask of the elements; whether they are all alike; their values, or that one
 *
 * The strong form has the same grid and escapes, and so decodes to the same bits:
 *   code     the step, negated; then chunks
 *   chunk    the points, as in rice.c; a mask of the groups with escapes; those
 *   escapes  enum escape_flags; the mask unless WHOLE; the values, or that one, unless AS_BEFORE
 */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "common/util/error.h"
#include "common/util/macros.h"
#include "devices/cpu/codecs/builtin.h"
#include "devices/cpu/codecs/bytes.h"
#include "devices/cpu/codecs/floats.h"
#include "devices/cpu/codecs/loops.h"
#include "devices/cpu/codecs/rice.h"

#define GROUPS ICCL_CHUNK_GROUPS
#define CHUNK ICCL_CHUNK
#define LEAD 16 /* keeps the points aligned, and ends with the one before the first */
/* Each caller gets its own, for the size of element that it names. */
#define SIZED static inline __attribute__((always_inline))

/* Masked regions of a field repeat one fill value. Before the first escape, that is zero bits. */
enum escape_flags { ALIKE = 1, AS_BEFORE = 2, WHOLE = 4 };

/* Small enough for the first-level cache. */
struct chunk {
    const struct iccl_codec_loops *loops;
    struct iccl_rice *rice; /* NULL in the fast form */
    infinicclDataType_t type;
    size_t size, first, count, groups;
    uint32_t *points;
    char fill[sizeof(double)]; /* the latest of the escapes that were alike */
    _Alignas(64) uint32_t lead_and_points[LEAD + CHUNK];
    int32_t misses[CHUNK];
    char values[CHUNK * sizeof(double)]; /* if they are halves, or fewer than whole groups */
    uint8_t widths[GROUPS], packed[CHUNK * sizeof(uint32_t) + ICCL_PACK_SLACK];
};

static void begin(struct chunk *chunk, const struct iccl_codec_loops *loops, struct iccl_rice *rice,
                  infinicclDataType_t type)
{
    chunk->loops = loops;
    chunk->rice = rice;
    chunk->type = type;
    chunk->size = iccl_type_size(type);
    chunk->points = chunk->lead_and_points + LEAD;
    chunk->points[CHUNK - 1] = 0;
    memset(chunk->fill, 0, sizeof chunk->fill);
}

static void advance(struct chunk *chunk, size_t first, size_t count)
{
    chunk->first = first;
    chunk->count = iccl_min(count - first, CHUNK);
    chunk->groups = iccl_divide_up(chunk->count, ICCL_GROUP);
    if (chunk->rice)
        chunk->points = iccl_rice_points(chunk->rice) + first;
    else
        chunk->points[-1] = chunk->points[CHUNK - 1];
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
        grid, is_direct(chunk) ? from : chunk->values, whole, chunk->points, chunk->misses);
}

/* Returns the mask of the groups that have some. */
static uint32_t find_escapes(struct chunk *chunk, uint32_t masks[GROUPS])
{
    uint32_t groups = 0;
    chunk->loops->mask(chunk->misses, chunk->groups * ICCL_GROUP, masks);
    for (size_t group = 0; group < chunk->groups; group++)
        groups |= (uint32_t)(masks[group] != 0) << group;
    return groups;
}

/* An escape repeats the point before it, which costs few bits. */
static void level_escapes(struct chunk *chunk, uint32_t groups, const uint32_t masks[GROUPS])
{
    for (; groups; groups &= groups - 1) {
        const size_t first = __builtin_ctz(groups) * ICCL_GROUP;
        const int32_t *misses = chunk->misses + first;
        uint32_t *points = chunk->points + first, last = points[-1];
        if (masks[first / ICCL_GROUP] == UINT32_MAX) {
            for (size_t i = 0; i < ICCL_GROUP; i++)
                points[i] = last;
            continue;
        }
#pragma GCC unroll 32
        for (size_t i = 0; i < ICCL_GROUP; i++) {
            uint32_t point = points[i];
            points[i] = last = misses[i] < 0 ? last : point;
        }
    }
}

SIZED bool are_all(const struct chunk *chunk, const char *group, uint32_t mask, const char *value,
                   size_t size)
{
    if (is_direct(chunk))
        return chunk->loops->are_all[size == sizeof(double)](group, mask, value);
    while (mask && memcmp(group + __builtin_ctz(mask) * size, value, size) == 0)
        mask &= mask - 1;
    return !mask;
}

SIZED void merge(const struct chunk *chunk, char *group, uint32_t mask, const char *from,
                 bool alike, size_t size)
{
    if (is_direct(chunk)) {
        chunk->loops->merge[size == sizeof(double)](group, mask, from, alike);
        return;
    }
    for (; mask; mask &= mask - 1) {
        const size_t at = __builtin_ctz(mask) * size;
        memcpy(group + at, from + (alike ? 0 : at), size);
    }
}

SIZED bool write_escapes(struct chunk *chunk, struct iccl_writer *out, uint32_t mask,
                         const char *group, size_t size)
{
    const char *first = group + __builtin_ctz(mask) * size;
    uint8_t flags = are_all(chunk, group, mask, first, size) ? ALIKE : 0;
    bool fits;
    if (chunk->rice) {
        if (flags) {
            flags |= memcmp(chunk->fill, first, size) == 0 ? AS_BEFORE : 0;
            memcpy(chunk->fill, first, size);
        }
        flags |= mask == UINT32_MAX ? WHOLE : 0;
        fits = iccl_write(out, &flags, 1) && (flags & WHOLE || iccl_write(out, &mask, sizeof mask));
    } else {
        fits = iccl_write(out, &mask, sizeof mask) && iccl_write(out, &flags, 1);
    }
    if (flags & ALIKE)
        return fits && (flags & AS_BEFORE || iccl_write(out, first, size));
    for (; fits && mask; mask &= mask - 1)
        fits = iccl_write(out, group + __builtin_ctz(mask) * size, size);
    return fits;
}

static bool write_points(struct chunk *chunk, struct iccl_writer *out)
{
    if (chunk->rice)
        return iccl_rice_write(chunk->rice, chunk->first, chunk->groups, out);
    size_t bytes =
        chunk->loops->pack(chunk->points, chunk->groups * ICCL_GROUP, chunk->widths, chunk->packed);
    return iccl_write(out, chunk->widths, chunk->groups) && iccl_write(out, chunk->packed, bytes);
}

static bool encode_chunk(struct chunk *chunk, const struct iccl_grid *grid, const char *from,
                         struct iccl_writer *out)
{
    uint32_t masks[GROUPS], groups = quantise(chunk, grid, from) ? find_escapes(chunk, masks) : 0;
    level_escapes(chunk, groups, masks);
    bool fits = write_points(chunk, out) && iccl_write(out, &groups, sizeof groups);
    for (; fits && groups; groups &= groups - 1) {
        size_t group = __builtin_ctz(groups);
        const char *values = from + group * ICCL_GROUP * chunk->size;
        fits = chunk->size == sizeof(float)
                   ? write_escapes(chunk, out, masks[group], values, sizeof(float))
                   : write_escapes(chunk, out, masks[group], values, chunk->size);
    }
    return fits;
}

static size_t encode_form(const struct iccl_codec_loops *loops, struct iccl_rice *rice,
                          infinicclDataType_t type, const char *data, size_t count, double bound,
                          struct iccl_writer out)
{
    const struct iccl_grid grid = iccl_grid_lay(type, bound);
    const size_t room = out.room;
    struct chunk chunk;
    begin(&chunk, loops, rice, type);
    bool fits = iccl_write(&out, &(double){rice ? -grid.step : grid.step}, sizeof(double));
    for (size_t done = 0; fits && done < count; done += CHUNK) {
        advance(&chunk, done, count);
        fits = encode_chunk(&chunk, &grid, data + done * chunk.size, &out);
    }
    if (fits && rice)
        iccl_rice_learn(rice, count);
    return fits ? room - out.room : 0;
}

static size_t encode(void *state, infinicclDataType_t type, const void *data, size_t count,
                     double bound, void *code, size_t room)
{
    return encode_form(state, NULL, type, data, count, bound, (struct iccl_writer){code, room});
}

static size_t encode_strong(void *state, infinicclDataType_t type, const void *data, size_t count,
                            double bound, void *code, size_t room)
{
    return encode_form(iccl_rice_loops(state), state, type, data, count, bound,
                       (struct iccl_writer){code, room});
}

SIZED bool read_escapes(struct chunk *chunk, struct iccl_reader *in, size_t first, size_t size,
                        char *to)
{
    uint32_t mask = UINT32_MAX;
    uint8_t flags;
    bool sound = chunk->rice ? iccl_read(in, &flags, 1) &&
                                   (flags & WHOLE || iccl_read(in, &mask, sizeof mask))
                             : iccl_read(in, &mask, sizeof mask) && iccl_read(in, &flags, 1);
    if (!sound || !mask || first + 31 - __builtin_clz(mask) >= chunk->count)
        return false;
    if (!chunk->rice)
        flags = flags ? ALIKE : 0;
    if (flags & ALIKE) {
        if (!(flags & AS_BEFORE) && !iccl_read(in, chunk->fill, size))
            return false;
        merge(chunk, to + first * size, mask, chunk->fill, true, size);
        return true;
    }
    for (; sound && mask; mask &= mask - 1)
        sound = iccl_read(in, to + (first + __builtin_ctz(mask)) * size, size);
    return sound;
}

static bool read_points(struct chunk *chunk, struct iccl_reader *in)
{
    if (chunk->rice)
        return iccl_rice_read(chunk->rice, chunk->first, chunk->groups, in);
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
    chunk->loops->unpack(widths, chunk->packed, chunk->groups * ICCL_GROUP, chunk->points);
    return true;
}

static void restore(struct chunk *chunk, double step, char *to)
{
    chunk->loops->restore[chunk->size == sizeof(double)](
        step, chunk->points, chunk->groups * ICCL_GROUP, is_direct(chunk) ? to : chunk->values);
    if (iccl_floats_are_half(chunk->type))
        iccl_floats_narrow(chunk->type, chunk->values, chunk->count, to);
    else if (!is_direct(chunk))
        memcpy(to, chunk->values, chunk->count * chunk->size);
}

static bool decode_chunk(struct chunk *chunk, double step, struct iccl_reader *in, char *to)
{
    uint32_t groups;
    if (!read_points(chunk, in) || !iccl_read(in, &groups, sizeof groups))
        return false;
    restore(chunk, step, to);
    bool sound = true;
    for (; sound && groups; groups &= groups - 1) {
        size_t first = __builtin_ctz(groups) * ICCL_GROUP;
        sound = chunk->size == sizeof(float) ? read_escapes(chunk, in, first, sizeof(float), to)
                                             : read_escapes(chunk, in, first, chunk->size, to);
    }
    return sound;
}

static infinicclResult_t decode_forms(const struct iccl_codec_loops *loops, struct iccl_rice *rice,
                                      infinicclDataType_t type, struct iccl_reader in, char *data,
                                      size_t count)
{
    struct chunk chunk;
    double step;
    if (!iccl_read(&in, &step, sizeof step))
        return infinicclRemoteError;
    begin(&chunk, loops, step < 0 ? rice : NULL, type);
    step = chunk.rice ? -step : step;
    bool sound = step > 0 && step <= (type == infinicclFloat64 ? DBL_MAX : FLT_MAX);
    for (size_t done = 0; sound && done < count; done += CHUNK) {
        advance(&chunk, done, count);
        sound = decode_chunk(&chunk, step, &in, data + done * chunk.size);
    }
    return sound && !in.left ? infinicclSuccess : infinicclRemoteError;
}

static infinicclResult_t decode(void *state, infinicclDataType_t type, const void *code,
                                size_t bytes, void *data, size_t count)
{
    return decode_forms(state, NULL, type, (struct iccl_reader){code, bytes}, data, count);
}

static infinicclResult_t decode_strong(void *state, infinicclDataType_t type, const void *code,
                                       size_t bytes, void *data, size_t count)
{
    return decode_forms(iccl_rice_loops(state), state, type, (struct iccl_reader){code, bytes},
                        data, count);
}

void iccl_codec_grid_round(void *strong, infinicclDataType_t type, const void *data, size_t count,
                           double bound, void *to)
{
    const struct iccl_grid grid = iccl_grid_lay(type, bound);
    struct chunk chunk;
    begin(&chunk, iccl_rice_loops(strong), NULL, type);
    for (size_t done = 0; done < count; done += CHUNK) {
        const char *from = (const char *)data + done * chunk.size;
        char *into = (char *)to + done * chunk.size, originals[CHUNK * sizeof(double)];
        uint32_t masks[GROUPS];
        advance(&chunk, done, count);
        uint32_t groups = quantise(&chunk, &grid, from) ? find_escapes(&chunk, masks) : 0;
        if (groups)
            memcpy(originals, from, chunk.count * chunk.size);
        restore(&chunk, grid.step, into);
        for (; groups; groups &= groups - 1) {
            const size_t group = __builtin_ctz(groups), at = group * ICCL_GROUP * chunk.size;
            merge(&chunk, into + at, masks[group], originals + at, false, chunk.size);
        }
    }
}

static infinicclResult_t open_strong(const char *argument, void **state, double *bound)
{
    iccl_codec_loops_open(argument, state, bound);
    return (*state = iccl_rice_make(*state)) ? infinicclSuccess : iccl_fail_memory();
}

const infinicclCodec iccl_codec_grid = {
    INFINICCL_CODEC_VERSION, true, iccl_codec_loops_open, NULL, encode, decode};
const infinicclCodec iccl_codec_grid_strong = {
    INFINICCL_CODEC_VERSION, true, open_strong, free, encode_strong, decode_strong};
