/* The loops of grid.c, for the including file's WIDTH and TARGET. */
#ifndef ICCL_CODECS_GRID_LOOPS_H
#define ICCL_CODECS_GRID_LOOPS_H

#include <endian.h>

#include "devices/cpu/codecs/loops.h"
#include "devices/cpu/kernels/vector.h"

#define LANES (WIDTH / sizeof(uint32_t))
#define PARTS (ICCL_ROW / LANES) /* registers in a row */
#define UNROLLED_FOR(...) _Pragma("GCC unroll 32") for (__VA_ARGS__)

typedef VECTOR(int32_t, WIDTH / 2) half_i32;

/*
 * Adding 1.5 times a power of two leaves the nearest integer in the low bits. What is out of range
 * gets some other point, which the check then refuses, as it does a NaN: magnitudes compare as
 * integers. The check computes just what the decoder will.
 */
static TARGET bool quantise_singles(const struct iccl_grid *grid, const char *from, size_t count,
                                    uint32_t *points, int32_t *misses)
{
    const f32 zero = {0}, magic = zero + 0x1.8p23F;
    const f32 step = zero + (float)grid->step, inverse = 1 / step;
    const i32 limit = (i32)(zero + (float)grid->limit), top = (i32)(zero + (float)grid->largest);
    i32 any = {0};
    for (size_t i = 0; i < count; i += LANES) {
        f32 value = AT(f32, from + i * sizeof(float));
        u32 point = (u32)(value * inverse + magic) - (u32)magic;
        f32 restored = __builtin_convertvector((i32)point, f32) * step;
        f32 error = restored - value;
        i32 miss = (limit - ((i32)error & INT32_MAX)) | (top - ((i32)restored & INT32_MAX));
        AT(u32, points + i) = point;
        AT(i32, misses + i) = miss;
        any |= miss;
    }
    int32_t signs = 0;
    for (size_t lane = 0; lane < LANES; lane++)
        signs |= any[lane];
    return signs < 0;
}

static TARGET bool quantise_doubles(const struct iccl_grid *grid, const char *from, size_t count,
                                    uint32_t *points, int32_t *misses)
{
    const f64 zero = {0}, step = zero + grid->step, inverse = 1 / step;
    const i64 limit = (i64)(zero + grid->limit);
    half_i32 any = {0};
    for (size_t i = 0; i < count; i += LANES / 2) {
        f64 value = AT(f64, from + i * sizeof(double));
        half_i32 point = __builtin_convertvector((i64)(value * inverse + 0x1.8p52), half_i32);
        f64 restored = __builtin_convertvector(point, f64) * step;
        f64 error = restored - value;
        u64 excess = (u64)(limit - ((i64)error & INT64_MAX));
        half_i32 miss = __builtin_convertvector(excess >> 32, half_i32);
        AT(half_i32, points + i) = point;
        AT(half_i32, misses + i) = miss;
        any |= miss;
    }
    int32_t signs = 0;
    for (size_t lane = 0; lane < LANES / 2; lane++)
        signs |= any[lane];
    return signs < 0;
}

static TARGET void restore_singles(double step, const uint32_t *points, size_t count, char *to)
{
    for (size_t i = 0; i < count; i += LANES)
        AT(f32, to + i * sizeof(float)) =
            __builtin_convertvector(AT(i32, points + i), f32) * (float)step;
}

static TARGET void restore_doubles(double step, const uint32_t *points, size_t count, char *to)
{
    for (size_t i = 0; i < count; i += LANES / 2)
        AT(f64, to + i * sizeof(double)) =
            __builtin_convertvector(AT(half_i32, points + i), f64) * step;
}

static TARGET void mask_misses(const int32_t *misses, size_t count, uint32_t *masks)
{
    u32 lanes;
    for (size_t lane = 0; lane < LANES; lane++)
        lanes[lane] = 1U << lane;
    for (size_t group = 0; group < count; group += ICCL_GROUP) {
        u32 bits = {0};
        UNROLLED_FOR (size_t i = 0; i < ICCL_GROUP; i += LANES)
            bits |= (u32)(AT(i32, misses + group + i) >> 31) & lanes << i;
        uint64_t all = 0;
        UNROLLED_FOR (size_t word = 0; word < LANES / 2; word++)
            all |= ((u64)bits)[word];
        *masks++ = (uint32_t)(all | all >> 32);
    }
}

/* Masked regions make escapes common, and branches on their ragged edges would be slow. */
#define DEFINE_ESCAPE_LOOPS(name, element, vector)                                            \
    INLINE vector chosen_##name(uint32_t mask, size_t byte)                                   \
    {                                                                                         \
        vector lanes;                                                                         \
        UNROLLED_FOR (size_t lane = 0; lane < WIDTH / sizeof(element); lane++)                \
            lanes[lane] = (element)1 << (byte / sizeof(element) + lane);                      \
        return (vector)((lanes & mask) == lanes);                                             \
    }                                                                                         \
    static TARGET bool are_all_##name(const char *group, uint32_t mask, const char *value)    \
    {                                                                                         \
        vector others = {0};                                                                  \
        UNROLLED_FOR (size_t i = 0; i < ICCL_GROUP * sizeof(element); i += WIDTH)             \
            others |= (AT(vector, group + i) ^ AT(element, value)) & chosen_##name(mask, i);  \
        uint64_t any = 0;                                                                     \
        UNROLLED_FOR (size_t word = 0; word < LANES / 2; word++)                              \
            any |= ((u64)others)[word];                                                       \
        return !any;                                                                          \
    }                                                                                         \
    static TARGET void merge_##name(char *group, uint32_t mask, const char *from, bool alike) \
    {                                                                                         \
        const vector same = (vector){0} + AT(element, from);                                  \
        UNROLLED_FOR (size_t i = 0; i < ICCL_GROUP * sizeof(element); i += WIDTH)             \
            AT(vector, group + i) =                                                           \
                SELECT(vector, chosen_##name(mask, i), alike ? same : AT(vector, from + i),   \
                       AT(vector, group + i));                                                \
    }

DEFINE_ESCAPE_LOOPS(singles, uint32_t, u32)
DEFINE_ESCAPE_LOOPS(doubles, uint64_t, u64)

/*
 * Takes `bits`, at most 8, from each of a group's values. Four rows fold into one, and pairs of
 * lanes into words, each of which then has `bits` whole bytes: no lane ever moves.
 */
INLINE void pack_plane(u32 rows[4][PARTS], unsigned shift, unsigned bits, uint8_t *code)
{
    UNROLLED_FOR (size_t part = 0; part < PARTS; part++) {
        u32 folded = {0};
        UNROLLED_FOR (unsigned row = 0; row < 4; row++)
            folded |= (rows[row][part] >> shift & 0xff) << row * bits;
        u64 words = ((u64)folded & UINT32_MAX) | (u64)folded >> 32 << 4 * bits;
        UNROLLED_FOR (size_t word = 0; word < LANES / 2; word++, code += bits)
            AT(uint64_t, code) = htole64(words[word]);
    }
}

INLINE void unpack_plane(const uint8_t *code, unsigned shift, unsigned bits, u32 rows[4][PARTS])
{
    UNROLLED_FOR (size_t part = 0; part < PARTS; part++) {
        u64 words = {0};
        UNROLLED_FOR (size_t word = 0; word < LANES / 2; word++, code += bits)
            words[word] = le64toh(AT(uint64_t, code));
        u32 folded = (u32)((words & UINT32_MAX) | words >> 4 * bits << 32);
        UNROLLED_FOR (unsigned row = 0; row < 4; row++)
            rows[row][part] |= (folded >> row * bits & ((1U << bits) - 1)) << shift;
    }
}

INLINE unsigned plane_bits(unsigned width, unsigned shift)
{
    return width - shift < 8 ? width - shift : 8;
}

static TARGET size_t pack(const uint32_t *points, size_t count, uint8_t *widths, uint8_t *code)
{
    const uint8_t *start = code;
    for (const uint32_t *end = points + count; points < end; points += ICCL_GROUP) {
        u32 rows[4][PARTS], any = {0};
        UNROLLED_FOR (size_t i = 0; i < 4 * PARTS; i++) {
            u32 difference = AT(u32, points + i * LANES) - AT(u32, points + i * LANES - 1);
            any |= rows[i / PARTS][i % PARTS] = difference << 1 ^ (u32)((i32)difference >> 31);
        }
        uint64_t used = 0;
        UNROLLED_FOR (size_t word = 0; word < LANES / 2; word++)
            used |= ((u64)any)[word];
        unsigned width = 63 - __builtin_clzll(((used | used >> 32) & UINT32_MAX) << 1 | 1);
        *widths++ = (uint8_t)width;
        pack_plane(rows, 0, plane_bits(width, 0), code);
        for (unsigned shift = 8; shift < width; shift += 8)
            pack_plane(rows, shift, plane_bits(width, shift), code + (size_t)4 * shift);
        code += (size_t)4 * width;
    }
    return code - start;
}

static TARGET void unpack(const uint8_t *widths, const uint8_t *code, size_t count,
                          uint32_t *points)
{
    for (size_t group = 0; group < count; group += ICCL_GROUP) {
        u32 rows[4][PARTS] = {0};
        unsigned width = *widths++;
        unpack_plane(code, 0, plane_bits(width, 0), rows);
        for (unsigned shift = 8; shift < width; shift += 8)
            unpack_plane(code + (size_t)4 * shift, shift, plane_bits(width, shift), rows);
        code += (size_t)4 * width;
        UNROLLED_FOR (size_t i = 0; i < 4 * PARTS; i++) {
            u32 folded = rows[i / PARTS][i % PARTS];
            AT(u32, points + group + i * LANES) = folded >> 1 ^ -(folded & 1);
        }
    }
    uint32_t point = points[-1];
    for (size_t group = 0; group < count; group += ICCL_GROUP)
        UNROLLED_FOR (size_t i = 0; i < ICCL_GROUP; i++)
            points[group + i] = point += points[group + i];
}

#define GRID_LOOPS                                                                         \
    {quantise_singles, quantise_doubles}, {restore_singles, restore_doubles}, mask_misses, \
        {are_all_singles, are_all_doubles}, {merge_singles, merge_doubles}, pack, unpack

#endif
