/* The code of devices/cpu/codecs/tiles.c, with a thread for each column of a tile. */
#ifndef ICCL_CUDA_KERNELS_TILES_H
#define ICCL_CUDA_KERNELS_TILES_H

#include "devices/cuda/kernels/elements.h"

#define COLUMNS ((unsigned)ICCL_ROW)
#define TILE ((unsigned)ICCL_TILE)

#define HADAMARD(type, rows)                                        \
    UNROLLED_FOR (int span = 1; span < ICCL_TILE_ROWS; span *= 2) { \
        UNROLLED_FOR (int row = 0; row < ICCL_TILE_ROWS; row++) {   \
            if (row & span)                                         \
                continue;                                           \
            const type other = (rows)[row | span];                  \
            (rows)[row | span] = (rows)[row] - other;               \
            (rows)[row] += other;                                   \
        }                                                           \
    }

DEVICE unsigned tiles_of(const struct block_frame *frame)
{
    return (frame->count + TILE - 1) / TILE;
}

DEVICE unsigned count_in_tile(const struct block_frame *frame, unsigned tile)
{
    return (unsigned)iccl_min(frame->count - tile * TILE, TILE);
}

/* Where a row of thread `t`'s column lies in the frame. */
DEVICE unsigned place_of(unsigned t, int row)
{
    return t / COLUMNS * TILE + row * COLUMNS + t % COLUMNS;
}

DEVICE float single_at(const struct block_frame *frame, unsigned i)
{
    const uint64_t bits = widen(frame->type, get_value(frame, i));
    return frame->size == 8 ? iccl_tile_single(double_of(bits)) : single_of((uint32_t)bits);
}

DEVICE uint32_t larger_magnitude(uint32_t peak, float value)
{
    const uint32_t magnitude = bits_of_single(value) & INT32_MAX;
    return magnitude > peak ? magnitude : peak;
}

DEVICE bool column_is_fit(const struct block_frame *frame, unsigned t)
{
    uint32_t peak = 0;
    for (int row = 0; row < ICCL_TILE_ROWS; row++)
        peak = larger_magnitude(peak, single_at(frame, place_of(t, row)));
    return peak < bits_of_single(iccl_tile_huge(frame->type)) && (!peak || peak >= ICCL_TILE_TINY);
}

DEVICE void encode_column(const struct block_frame *frame, unsigned t, int bits, uint8_t *code)
{
    float rows[ICCL_TILE_ROWS];
    UNROLLED_FOR (int row = 0; row < ICCL_TILE_ROWS; row++) {
        const float value = single_at(frame, place_of(t, row));
        rows[row] = ICCL_TILE_FLIPS >> row & 1 ? -value : value;
    }
    HADAMARD(float, rows)
    uint32_t peak = 0, word = 0;
    UNROLLED_FOR (int row = 0; row < ICCL_TILE_ROWS; row++)
        peak = larger_magnitude(peak, rows[row]);
    const uint32_t step =
        (bits_of_single(single_of(peak) / (float)((1 << (bits - 1)) - 1)) + 0xffff) >> 16;
    write_bytes(code + t % COLUMNS * sizeof(uint16_t), step, sizeof(uint16_t));
    const float inverse = 1 / single_of(step << 16 | (peak ? 0 : ICCL_TILE_TINY));
    UNROLLED_FOR (int row = 0; row < ICCL_TILE_ROWS; row++) {
        word = word >> bits | bits_of_single(rows[row] * inverse + 0x1.8p23F) << (32 - bits);
        if ((row + 1) * bits % 32 == 0)
            write_bytes(code + iccl_tile_word(t % COLUMNS, row, bits), word, 4);
    }
}

DEVICE unsigned encode_tiles(const struct block_frame *frame, int bits)
{
    struct block_memory *shared = frame->shared;
    const unsigned tiles = tiles_of(frame), quantised_bytes = 1 + ICCL_TILE_BYTES(bits);
    EACH_THREAD (t)
        shared->masks[t] = t / COLUMNS < tiles && !column_is_fit(frame, t);
    EACH_THREAD (t) {
        if (t >= tiles)
            continue;
        const unsigned plain_bytes = 1 + count_in_tile(frame, t) * frame->size;
        shared->points[t] =
            quantised_bytes < plain_bytes && !sum_before(shared->masks + t * COLUMNS, COLUMNS);
        shared->sizes[t] = shared->points[t] ? quantised_bytes : plain_bytes;
    }
    const unsigned bytes = sum_before(shared->sizes, tiles);
    if (!code_fits(frame, bytes))
        return 0;
    EACH_THREAD (t) {
        const unsigned tile = t / COLUMNS;
        if (tile >= tiles)
            continue;
        uint8_t *code = code_of(frame) + sum_before(shared->sizes, tile);
        if (t % COLUMNS == 0)
            *code = (uint8_t)shared->points[tile];
        if (shared->points[tile])
            encode_column(frame, t, bits, code + 1);
        else
            for (unsigned i = t % COLUMNS; i < count_in_tile(frame, tile); i += COLUMNS)
                write_bytes(code + 1 + i * frame->size, get_value(frame, tile * TILE + i),
                            frame->size);
    }
    return bytes;
}

DEVICE void decode_column(const struct block_frame *frame, unsigned t, int bits,
                          const uint8_t *code)
{
    int32_t rows[ICCL_TILE_ROWS];
    const uint32_t stored = (uint32_t)read_bytes(code + t % COLUMNS * sizeof(uint16_t), 2);
    const float step = single_of(stored << 16) / ICCL_TILE_ROWS;
    UNROLLED_FOR (int row = 0; row < ICCL_TILE_ROWS; row++) {
        const int bit = row * bits % 32;
        const uint32_t byte = code[iccl_tile_word(t % COLUMNS, row, bits) + bit / 8];
        rows[row] = (int32_t)(byte << (32 - bits - bit % 8)) >> (32 - bits);
    }
    HADAMARD(int32_t, rows)
    UNROLLED_FOR (int row = 0; row < ICCL_TILE_ROWS; row++) {
        const float value = (float)(ICCL_TILE_FLIPS >> row & 1 ? -rows[row] : rows[row]) * step;
        if (place_of(t, row) < frame->count)
            deliver(frame, place_of(t, row),
                    frame->size == 8 ? bits_of_double(value)
                                     : narrow(frame->type, bits_of_single(value)));
    }
}

/* Where a tile begins, or after the last the code's end. Beyond `bytes` if the code is too short.
 */
DEVICE unsigned tile_start(const struct block_frame *frame, int bits, unsigned bytes, unsigned tile)
{
    unsigned at = 0;
    ROLLED_FOR (unsigned i = 0; i < tile; i++) {
        const bool quantised = at < bytes && code_of(frame)[at];
        at += 1 + (quantised ? ICCL_TILE_BYTES(bits) : count_in_tile(frame, i) * frame->size);
    }
    return at;
}

DEVICE bool decode_tiles(const struct block_frame *frame, int bits, unsigned bytes)
{
    if (tile_start(frame, bits, bytes, tiles_of(frame)) != bytes)
        return false;
    EACH_THREAD (t) {
        const unsigned tile = t / COLUMNS;
        if (tile >= tiles_of(frame))
            continue;
        const uint8_t *code = code_of(frame) + tile_start(frame, bits, bytes, tile);
        if (*code)
            decode_column(frame, t, bits, code + 1);
        else
            for (unsigned i = t % COLUMNS; i < count_in_tile(frame, tile); i += COLUMNS)
                deliver(frame, tile * TILE + i,
                        read_bytes(code + 1 + i * frame->size, frame->size));
    }
    return true;
}

#endif
