/* The loops of tiles.c, for the including file's WIDTH and TARGET. */
#ifndef ICCL_CODECS_TILE_LOOPS_H
#define ICCL_CODECS_TILE_LOOPS_H

#include "devices/cpu/codecs/grid_loops.h"

#define HADAMARD(rows)                                            \
    UNROLLED_FOR (int span = 1; span < ICCL_TILE_ROWS; span *= 2) \
        UNROLLED_FOR (int row = 0; row < ICCL_TILE_ROWS; row++)   \
            if (!(row & span)) {                                  \
                __typeof__(*(rows)) other = (rows)[row + span];   \
                (rows)[row + span] = (rows)[row] - other;         \
                (rows)[row] += other;                             \
            }

INLINE i32 larger_magnitude(i32 peak, f32 value)
{
    i32 magnitude = (i32)value & INT32_MAX;
    return SELECT(i32, magnitude > peak, magnitude, peak);
}

/* Transforms some columns. Returns their largest coefficients, or -1 for one that is unfit. */
INLINE i32 transform(const char *from, float huge, f32 rows[ICCL_TILE_ROWS])
{
    i32 before = {0}, after = {0};
    UNROLLED_FOR (int row = 0; row < ICCL_TILE_ROWS; row++) {
        f32 value = AT(f32, from + row * ICCL_ROW * sizeof(float));
        before = larger_magnitude(before, value);
        rows[row] = ICCL_TILE_FLIPS >> row & 1 ? -value : value;
    }
    HADAMARD(rows)
    UNROLLED_FOR (int row = 0; row < ICCL_TILE_ROWS; row++)
        after = larger_magnitude(after, rows[row]);
    return after | (before >= (i32)((f32){0} + huge)) | ((before > 0) & (before < ICCL_TILE_TINY));
}

INLINE bool encode_columns(const char *from, size_t column, float huge, int bits, uint8_t *code)
{
    f32 rows[ICCL_TILE_ROWS];
    i32 peak = transform(from + column * sizeof(float), huge, rows);
    int32_t signs = 0;
    for (size_t lane = 0; lane < LANES; lane++)
        signs |= peak[lane];
    if (signs < 0)
        return false;
    u32 step = ((u32)((f32)peak / (float)((1 << (bits - 1)) - 1)) + 0xffff) >> 16;
    AT(half_u16, code + column * sizeof(uint16_t)) = __builtin_convertvector(step, half_u16);
    f32 inverse = 1 / (f32)(step << 16 | ((u32)(peak == 0) & ICCL_TILE_TINY));
    u32 word = {0};
    UNROLLED_FOR (int row = 0; row < ICCL_TILE_ROWS; row++) {
        f32 scaled = rows[row] * inverse;
        word = word >> bits | (u32)(scaled + 0x1.8p23F) << (32 - bits);
        if ((row + 1) * bits % 32 == 0)
            AT(u32, code + iccl_tile_word(column, row, bits)) = word;
    }
    return true;
}

/* The inverse transform is in integers, so one rounding is all that machines must agree on. */
INLINE void decode_columns(const uint8_t *code, size_t column, int bits, char *to)
{
    i32 rows[ICCL_TILE_ROWS];
    u32 stored = __builtin_convertvector(AT(half_u16, code + column * sizeof(uint16_t)), u32);
    f32 step = (f32)(stored << 16) / ICCL_TILE_ROWS;
    UNROLLED_FOR (int row = 0; row < ICCL_TILE_ROWS; row++) {
        u32 word = AT(u32, code + iccl_tile_word(column, row, bits));
        rows[row] = (i32)(word << (32 - bits - row * bits % 32)) >> (32 - bits);
    }
    HADAMARD(rows)
    UNROLLED_FOR (int row = 0; row < ICCL_TILE_ROWS; row++)
        AT(f32, to + (row * ICCL_ROW + column) * sizeof(float)) =
            __builtin_convertvector(ICCL_TILE_FLIPS >> row & 1 ? -rows[row] : rows[row], f32) *
            step;
}

static TARGET bool encode_tile(const char *from, float huge, int bits, uint8_t *code)
{
    for (size_t column = 0; column < ICCL_ROW; column += LANES)
        if (!(bits == 8 ? encode_columns(from, column, huge, 8, code)
                        : encode_columns(from, column, huge, 4, code)))
            return false;
    return true;
}

static TARGET void decode_tile(const uint8_t *code, int bits, char *to)
{
    for (size_t column = 0; column < ICCL_ROW; column += LANES) {
        if (bits == 8)
            decode_columns(code, column, 8, to);
        else
            decode_columns(code, column, 4, to);
    }
}

#define TILE_LOOPS encode_tile, decode_tile

#endif
