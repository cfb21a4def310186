/*
 * The formats of lanes.h for the 8-bit floats. Both convert by way of Float16, for which CPUs have
 * instructions: e5m2 is its upper byte, and e4m3 over 256 is a Float16 with the same fields.
 *
 * What is stored saturates, infinities included, and every NaN is 0x7f, as in NCCL.
 */
#ifndef ICCL_KERNELS_FLOAT8_H
#define ICCL_KERNELS_FLOAT8_H

#include "devices/cpu/kernels/lanes.h"

enum { E4M3_LARGEST = 0x7e, E5M2_LARGEST = 0x7b, E5M2_INFINITY = 0x7c, FLOAT8_NAN = 0x7f };

/* These two take an element in the upper byte of each lane, and zero in the lower. */
INLINE u16 f16_of_e4m3(u16 upper)
{
    /* The shift copies the sign into the exponent's top bit. Only a NaN carries into that. */
    u16 half = (u16)((i16)upper >> 1);
    return half ^ ((half + 0x80) & 0x4000);
}

INLINE u16 f16_of_e5m2(u16 upper)
{
    return upper;
}

/*
 * Rounds to odd, two bits beyond `mantissa`. Float16 then holds all but the values that end as zero
 * or saturate anyway, and round_f16 gives what a single rounding would.
 */
INLINE half_u16 narrow_to_odd(f32 value, int mantissa)
{
    const uint32_t low = (1U << (23 - mantissa - 2)) - 1;
    return narrow_f16((f32)(((u32)value | (((u32)value & low) + low)) & ~low));
}

/* Leaves an element in the lower byte of each lane, and zero in the upper. */
INLINE u16 round_f16(u16 half, int mantissa, int16_t largest)
{
    const int dropped = 10 - mantissa;
    const uint16_t below_tie = (1 << (dropped - 1)) - 1;
    u16 size = half & 0x7fff;
    i16 code = (i16)((size + below_tie + (size >> dropped & 1)) >> dropped);
    code = SELECT(i16, code > largest, largest, code) | (i16)((half ^ size) >> 8);
    return (u16)SELECT(i16, (i16)size > 0x7c00, FLOAT8_NAN, code);
}

typedef struct {
    pair even, odd;
} quad;

/*
 * `name` is a quarter of a register in order, to go with Float32 partial results. `name`_quad is a
 * whole one in four accumulators, split into even and odd elements, which takes no byte shuffle.
 */
#define FLOAT8(name, mantissa, largest, scale)                                   \
    FORMAT(name, 1, WIDTH / 4)                                                   \
    FORMAT(name##_quad, 1, WIDTH)                                                \
    INLINE pair widen_##name(u16 upper)                                          \
    {                                                                            \
        u16 halves = f16_of_##name(upper);                                       \
        return (pair){widen_f16(first_half(halves)) * (scale),                   \
                      widen_f16(second_half(halves)) * (scale)};                 \
    }                                                                            \
    INLINE u16 narrow_##name(pair value)                                         \
    {                                                                            \
        u16 halves = join_halves(narrow_to_odd(value.a / (scale), mantissa),     \
                                 narrow_to_odd(value.b / (scale), mantissa));    \
        return round_f16(halves, mantissa, largest);                             \
    }                                                                            \
    INLINE f32 load_##name(const void *from)                                     \
    {                                                                            \
        return widen_##name(load_quarter(from) << 8).a;                          \
    }                                                                            \
    INLINE void store_##name(void *to, f32 value)                                \
    {                                                                            \
        store_quarter(to, narrow_##name((pair){value, value}));                  \
    }                                                                            \
    INLINE quad load_##name##_quad(const void *from)                             \
    {                                                                            \
        u16 both = AT(u16, from);                                                \
        return (quad){widen_##name(both << 8), widen_##name(both & 0xff00)};     \
    }                                                                            \
    INLINE void store_##name##_quad(void *to, quad value)                        \
    {                                                                            \
        AT(u16, to) = narrow_##name(value.even) | narrow_##name(value.odd) << 8; \
    }

FLOAT8(e4m3, 3, E4M3_LARGEST, 0x1p8F)
FLOAT8(e5m2, 2, E5M2_LARGEST, 1.0F)

/* e4m3 has one NaN of each sign, just beyond its largest value. e5m2 has three. */
KEY(e4m3_max, u8, i8, uint8_t, E4M3_LARGEST, FLOAT8_NAN, -1)
KEY(e4m3_min, u8, i8, uint8_t, E4M3_LARGEST, FLOAT8_NAN, 1)

#define SATURATING_KEY(name, turn)                                      \
    KEY(name##_exact, u8, i8, uint8_t, E5M2_INFINITY, FLOAT8_NAN, turn) \
    FORMAT(name, 1, WIDTH)                                              \
    INLINE i8 load_##name(const void *from)                             \
    {                                                                   \
        return load_##name##_exact(from);                               \
    }                                                                   \
    INLINE void store_##name(void *to, i8 key)                          \
    {                                                                   \
        u8 value;                                                       \
        store_##name##_exact(&value, key);                              \
        AT(u8, to) = value + (u8)((value & 0x7f) == E5M2_INFINITY);     \
    }

SATURATING_KEY(e5m2_max, -3)
SATURATING_KEY(e5m2_min, 3)

#endif
