/* The loops of rice.c, for the including file's WIDTH and TARGET. */
#ifndef ICCL_CODECS_RICE_LOOPS_H
#define ICCL_CODECS_RICE_LOOPS_H

#include <string.h>

#include "devices/cpu/codecs/grid_loops.h"

#define MOST_RUN 28 /* bits from one lane, so that those of two fit a word at any offset */

/* Row `at` of the differences of that order. */
INLINE u32 differences(const uint32_t *at, unsigned order)
{
    u32 here = AT(u32, at);
    return order == 0   ? here
           : order == 1 ? here - AT(u32, at - 1)
                        : here - 2 * AT(u32, at - 1) + AT(u32, at - 2);
}

INLINE u32 residuals(const uint32_t *at, unsigned order, size_t first, size_t second, int strides)
{
    u32 value = differences(at, order);
    if (strides > 0)
        value -= differences(at - first, order);
    if (strides > 1)
        value -= differences(at - second, order) - differences(at - second - first, order);
    return value;
}

INLINE u32 zigzag(u32 value)
{
    return value << 1 ^ (u32)((i32)value >> 31);
}

INLINE void estimate_with(const uint32_t *points, size_t count, size_t first, size_t second,
                          int strides, uint32_t costs[ICCL_ORDERS])
{
    u32 sums[ICCL_ORDERS] = {0};
    for (size_t group = 0; group < count; group += ICCL_GROUP)
        UNROLLED_FOR (size_t i = 0; i < ICCL_ROW; i += LANES)
            UNROLLED_FOR (unsigned order = 0; order < ICCL_ORDERS; order++)
                sums[order] += zigzag(residuals(points + group + i, order, first, second, strides));
    UNROLLED_FOR (unsigned order = 0; order < ICCL_ORDERS; order++) {
        uint32_t sum = 0;
        for (size_t lane = 0; lane < LANES; lane++)
            sum += sums[order][lane];
        costs[order] = sum;
    }
}

static TARGET void estimate(const uint32_t *points, size_t count, struct iccl_strides strides,
                            uint32_t costs[ICCL_PREDICTORS])
{
    uint32_t(*with)[ICCL_ORDERS] = (uint32_t(*)[ICCL_ORDERS])costs;
    memset(costs, 0xff, ICCL_PREDICTORS * sizeof *costs);
    estimate_with(points, count, 0, 0, 0, with[0]);
    if (strides.row)
        estimate_with(points, count, strides.row, 0, 1, with[1]);
    if (strides.plane)
        estimate_with(points, count, strides.plane, 0, 1, with[2]);
    if (strides.row && strides.plane)
        estimate_with(points, count, strides.row, strides.plane, 2, with[3]);
}

/* k is the parameter that suits a geometric distribution with the group's mean. */
INLINE void predict_with(const uint32_t *points, size_t count, unsigned order, size_t first,
                         size_t second, int strides, uint32_t *values, uint8_t *widths)
{
    for (size_t group = 0; group < count; group += ICCL_GROUP) {
        u64 sums = {0};
        UNROLLED_FOR (size_t i = 0; i < ICCL_GROUP; i += LANES) {
            u32 value = zigzag(residuals(points + group + i, order, first, second, strides));
            AT(u32, values + group + i) = value;
            sums += ((u64)value & UINT32_MAX) + ((u64)value >> 32);
        }
        uint64_t sum = 0;
        UNROLLED_FOR (size_t word = 0; word < LANES / 2; word++)
            sum += sums[word];
        *widths++ = (sum != 0) + 63 - __builtin_clzll((sum + ICCL_GROUP / 2) / ICCL_GROUP | 1);
    }
}

static TARGET void predict(const uint32_t *points, size_t count, struct iccl_predictor predictor,
                           uint32_t *values, uint8_t *widths)
{
    const size_t row = predictor.strides.row, plane = predictor.strides.plane;
    UNROLLED_FOR (unsigned order = 0; order < ICCL_ORDERS; order++)
        UNROLLED_FOR (int strides = 0; strides <= 2; strides++)
            if (order == predictor.order && strides == (row != 0) + (plane != 0))
                predict_with(points, count, order, row ? row : plane, plane, strides, values,
                             widths);
}

/* What is left of a point after the differences by strides alone. */
INLINE uint32_t remainder_of(const uint32_t *at, size_t row, size_t plane)
{
    uint32_t value = *at - (row ? *(at - row) : 0);
    return plane ? value - *(at - plane) + (row ? *(at - plane - row) : 0) : value;
}

static TARGET void unpredict(struct iccl_predictor predictor, size_t count, uint32_t *points)
{
    const size_t row = predictor.strides.row, plane = predictor.strides.plane;
    uint32_t last = remainder_of(points - 1, row, plane);
    uint32_t slope = last - remainder_of(points - 2, row, plane);
    for (size_t group = 0; predictor.order == 1 && group < count; group += ICCL_GROUP)
        UNROLLED_FOR (size_t i = 0; i < ICCL_GROUP; i++)
            points[group + i] = last += points[group + i];
    for (size_t group = 0; predictor.order == 2 && group < count; group += ICCL_GROUP)
        UNROLLED_FOR (size_t i = 0; i < ICCL_GROUP; i++)
            points[group + i] = last += slope += points[group + i];
    if (row && plane)
        for (uint32_t *at = points; at < points + count; at += LANES)
            AT(u32, at) += AT(u32, at - row) + AT(u32, at - plane) - AT(u32, at - plane - row);
    else if (row || plane)
        for (uint32_t *at = points; at < points + count; at += LANES)
            AT(u32, at) += AT(u32, at - row - plane);
}

struct bit_writer {
    uint8_t *at;
    uint64_t bits; /* of the byte at `at` */
    unsigned used;
};

INLINE void append(struct bit_writer *out, uint64_t bits, unsigned count)
{
    out->bits |= bits << out->used;
    out->used += count;
    AT(uint64_t, out->at) = htole64(out->bits);
    out->at += out->used / 8;
    out->bits >>= out->used & ~7U;
    out->used %= 8;
}

/* Column by column, so that each lane makes the bits of its four rows, and no lane ever moves. */
INLINE void write_unary(struct bit_writer *out, const uint32_t *group, unsigned shift)
{
    const u32 one = (u32){0} + 1;
    UNROLLED_FOR (size_t part = 0; part < ICCL_ROW; part += LANES) {
        u32 bits = {0}, length = {0};
        UNROLLED_FOR (size_t row = 0; row < ICCL_GROUP; row += ICCL_ROW) {
            length += AT(u32, group + row + part) >> shift;
            bits |= one << (length & 31);
            length += 1;
        }
        u64 first = (u64)length & UINT32_MAX, both = first + ((u64)length >> 32);
        u64 words = ((u64)bits & UINT32_MAX) | (u64)bits >> 32 << (first & 31);
        u64 too_long = (u64)(length > MOST_RUN);
        uint64_t any = 0;
        UNROLLED_FOR (size_t word = 0; word < LANES / 2; word++)
            any |= too_long[word];
        if (__builtin_expect(!any, 1)) {
            UNROLLED_FOR (size_t word = 0; word < LANES / 2; word++)
                append(out, words[word], both[word]);
            continue;
        }
        for (size_t i = 0; i < 4 * LANES; i++) {
            unsigned zeros = group[i % 4 * ICCL_ROW + part + i / 4] >> shift;
            append(out, 0, zeros / 2);
            append(out, (uint64_t)1 << (zeros - zeros / 2), zeros - zeros / 2 + 1);
        }
    }
}

static TARGET size_t split(const uint32_t *values, const uint8_t *widths, size_t count,
                           uint8_t *low, uint8_t *unary)
{
    struct bit_writer out = {unary, 0, 0};
    for (const uint32_t *end = values + count; values < end; values += ICCL_GROUP, widths++) {
        if (!*widths)
            continue;
        unsigned bits = *widths - 1;
        u32 rows[4][PARTS];
        UNROLLED_FOR (size_t i = 0; i < 4 * PARTS; i++)
            rows[i / PARTS][i % PARTS] = AT(u32, values + i * LANES) & ((1U << bits) - 1);
        pack_plane(rows, 0, plane_bits(bits, 0), low);
        for (unsigned shift = 8; shift < bits; shift += 8)
            pack_plane(rows, shift, plane_bits(bits, shift), low + (size_t)4 * shift);
        low += (size_t)4 * bits;
        write_unary(&out, values, bits);
    }
    return out.at - unary + (out.used != 0);
}

static TARGET void join(const uint8_t *widths, const uint8_t *low, const uint8_t *ends,
                        size_t count, uint32_t *to)
{
    for (const uint32_t *end = to + count; to < end; to += ICCL_GROUP, widths++) {
        u32 rows[4][PARTS] = {0};
        if (*widths) {
            unsigned bits = *widths - 1;
            unpack_plane(low, 0, plane_bits(bits, 0), rows);
            for (unsigned shift = 8; shift < bits; shift += 8)
                unpack_plane(low + (size_t)4 * shift, shift, plane_bits(bits, shift), rows);
            low += (size_t)4 * bits;
            UNROLLED_FOR (size_t part = 0; part < PARTS; part++, ends += WIDTH) {
                u32 columns = (u32)(AT(u8, ends) - AT(u8, ends - 1) - 1);
                UNROLLED_FOR (unsigned row = 0; row < 4; row++)
                    rows[row][part] |= (columns >> 8 * row & 0xff) << bits;
            }
        }
        UNROLLED_FOR (size_t i = 0; i < 4 * PARTS; i++) {
            u32 folded = rows[i / PARTS][i % PARTS];
            AT(u32, to + i * LANES) = folded >> 1 ^ -(folded & 1);
        }
    }
}

#define RICE_LOOPS estimate, predict, unpredict, split, join

#endif
