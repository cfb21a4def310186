/*
 * How each element type enters and leaves a register. For a format F, load_F reads F_LANES elements
 * of F_SIZE bytes into an accumulator, and store_F writes them back.
 *
 * Every NaN that is stored is the positive quiet one with no payload, because CPUs differ in which
 * operand's payload they keep and in the sign of a new NaN.
 */
#ifndef ICCL_KERNELS_LANES_H
#define ICCL_KERNELS_LANES_H

#include "common/util/macros.h"
#include "devices/cpu/kernels/vector.h"

#define FORMAT(name, size, lanes) enum { name##_SIZE = (size), name##_LANES = (lanes) };

#define INTEGER(type, size)                      \
    FORMAT(type, size, WIDTH / (size))           \
    INLINE type load_##type(const void *from)    \
    {                                            \
        return AT(type, from);                   \
    }                                            \
    INLINE void store_##type(void *to, type sum) \
    {                                            \
        AT(type, to) = sum;                      \
    }

INTEGER(i8, 1)
INTEGER(i16, 2)
INTEGER(i32, 4)
INTEGER(i64, 8)
INTEGER(u8, 1)
INTEGER(u16, 2)
INTEGER(u32, 4)
INTEGER(u64, 8)

#define FLOAT(type, bits, size, nan)                                 \
    FORMAT(type, size, WIDTH / (size))                               \
    INLINE type canonical_##type(type value)                         \
    {                                                                \
        return (type)SELECT(bits, value != value, nan, (bits)value); \
    }                                                                \
    INLINE type load_##type(const void *from)                        \
    {                                                                \
        return AT(type, from);                                       \
    }                                                                \
    INLINE void store_##type(void *to, type value)                   \
    {                                                                \
        AT(type, to) = canonical_##type(value);                      \
    }

FLOAT(f32, u32, 4, 0x7fc00000)
FLOAT(f64, u64, 8, 0x7ff8000000000000)

/* Half types beside Float32 partial results: half a register of them, in order. */
FORMAT(f16, 2, WIDTH / 4)
FORMAT(bf16, 2, WIDTH / 4)

INLINE f32 load_f16(const void *from)
{
    return widen_f16(AT(half_u16, from));
}

INLINE void store_f16(void *to, f32 value)
{
    AT(half_u16, to) = narrow_f16(canonical_f32(value));
}

INLINE f32 load_bf16(const void *from)
{
    return (f32)(widen_u16(AT(half_u16, from)) << 16);
}

INLINE void store_bf16(void *to, f32 value)
{
    AT(half_u16, to) = narrow_u32(round_bf16(canonical_f32(value)) >> 16);
}

/*
 * Half types on both sides: a whole register of them in two accumulators. Conversion, not memory,
 * would limit these, so the two share one test for NaN, and BFloat16 splits into even and odd
 * elements, which takes no shuffle.
 */
typedef struct {
    f32 a, b;
} pair;

FORMAT(f16_pair, 2, WIDTH / 2)
FORMAT(bf16_pair, 2, WIDTH / 2)

INLINE pair canonical_pair(pair value)
{
    if (ICCL_UNLIKELY(any_nan(value.a, value.b)))
        return (pair){canonical_f32(value.a), canonical_f32(value.b)};
    return value;
}

INLINE pair load_f16_pair(const void *from)
{
    return (pair){load_f16(from), load_f16((const char *)from + WIDTH / 2)};
}

INLINE void store_f16_pair(void *to, pair value)
{
    value = canonical_pair(value);
    AT(half_u16, to) = narrow_f16(value.a);
    AT(half_u16, (char *)to + WIDTH / 2) = narrow_f16(value.b);
}

INLINE pair load_bf16_pair(const void *from)
{
    u32 both = AT(u32, from);
    return (pair){(f32)(both << 16), (f32)(both & 0xffff0000)};
}

INLINE void store_bf16_pair(void *to, pair value)
{
    value = canonical_pair(value);
    AT(u32, to) = interleave_bf16(value.a, value.b);
}

/*
 * Floats under Max and Min become integer keys in the same order, with -0 below +0. NaNs lie beyond
 * both infinities; adding `turn` wraps those of the losing end round to the winning one.
 */
#define KEY(name, bits, type, element, infinity, nan, turn)                    \
    FORMAT(name, sizeof(element), WIDTH / sizeof(element))                     \
    INLINE bits flip_##name(bits value)                                        \
    {                                                                          \
        return value ^ (bits)((type)value >> (8 * sizeof(element) - 1)) >> 1;  \
    }                                                                          \
    INLINE type load_##name(const void *from)                                  \
    {                                                                          \
        return (type)(flip_##name(AT(bits, from)) + (element)(turn));          \
    }                                                                          \
    INLINE void store_##name(void *to, type key)                               \
    {                                                                          \
        bits value = flip_##name((bits)key - (element)(turn));                 \
        type size = (type)(value & (element)((element)-1 >> 1));               \
        AT(bits, to) = SELECT(bits, size > (infinity), (element)(nan), value); \
    }

#define KEYS(name, bits, type, element, infinity, mantissa)                                      \
    KEY(name##_max, bits, type, element, infinity, (infinity) + (mantissa) / 2 + 1, -(mantissa)) \
    KEY(name##_min, bits, type, element, infinity, (infinity) + (mantissa) / 2 + 1, mantissa)

KEYS(f16, u16, i16, uint16_t, 0x7c00, 0x3ff)
KEYS(bf16, u16, i16, uint16_t, 0x7f80, 0x7f)
KEYS(f32, u32, i32, uint32_t, 0x7f800000, 0x7fffff)
KEYS(f64, u64, i64, uint64_t, 0x7ff0000000000000, 0xfffffffffffff)

/*
 * Integers under Avg, as many as their sums fill a register with. They change width by way of
 * `step`, since compilers do well only at doubling and halving.
 */
#define NARROW(name, element, step, sum, sum_size)                                             \
    FORMAT(name, sizeof(element), WIDTH / (sum_size))                                          \
    typedef VECTOR(element, name##_LANES * sizeof(element)) name##_elements;                   \
    typedef VECTOR(step, WIDTH / 2) name##_steps;                                              \
    INLINE sum load_##name(const void *from)                                                   \
    {                                                                                          \
        name##_steps steps = __builtin_convertvector(AT(name##_elements, from), name##_steps); \
        return __builtin_convertvector(steps, sum);                                            \
    }                                                                                          \
    INLINE void store_##name(void *to, sum mean)                                               \
    {                                                                                          \
        name##_steps steps = __builtin_convertvector(mean, name##_steps);                      \
        AT(name##_elements, to) = __builtin_convertvector(steps, name##_elements);             \
    }

NARROW(narrow_i8, int8_t, int16_t, u32, 4)
NARROW(narrow_u8, uint8_t, uint16_t, u32, 4)
NARROW(narrow_i16, int16_t, int32_t, u64, 8)
NARROW(narrow_u16, uint16_t, uint32_t, u64, 8)
NARROW(narrow_i32, int32_t, int32_t, u64, 8)
NARROW(narrow_u32, uint32_t, uint32_t, u64, 8)

#endif
