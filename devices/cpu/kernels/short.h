/* load_short and store_short for instruction sets that have no byte masks. */
#ifndef ICCL_KERNELS_SHORT_H
#define ICCL_KERNELS_SHORT_H

#include "devices/cpu/kernels/vector.h"

#define BIG_ENDIAN_HOST (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

/* The word at `offset`, with zeros for whatever lies at or past `bytes`. */
INLINE uint64_t load_word(const char *from, size_t offset, size_t bytes)
{
    if (offset + 8 <= bytes)
        return AT(uint64_t, from + offset);
    if (offset >= bytes)
        return 0;
    from += offset;
    bytes -= offset;
    if (bytes >= 4 && !BIG_ENDIAN_HOST)
        return AT(uint32_t, from) | (uint64_t)AT(uint32_t, from + bytes - 4) << 8 * (bytes - 4);
    uint64_t word = 0;
    for (size_t i = 0; i < bytes; i++)
        word |= (uint64_t)(uint8_t)from[i] << 8 * (BIG_ENDIAN_HOST ? 7 - i : i);
    return word;
}

/* Assembled in registers: a wide load of several narrow stores would stall. */
static TARGET __attribute__((noinline)) u8 load_short(const char *from, size_t bytes)
{
#if WIDTH == 16
    return (u8)(u64){load_word(from, 0, bytes), load_word(from, 8, bytes)};
#else
    return (u8)(u64){load_word(from, 0, bytes), load_word(from, 8, bytes),
                     load_word(from, 16, bytes), load_word(from, 24, bytes)};
#endif
}

static TARGET __attribute__((noinline)) void store_short(char *to, const u8 *value, size_t bytes)
{
    const char *from = (const char *)value;
#pragma GCC unroll 6
    for (size_t piece = WIDTH; piece; piece /= 2) {
        if (bytes & piece) {
            memcpy(to, from, piece);
            to += piece;
            from += piece;
        }
    }
}

#endif
