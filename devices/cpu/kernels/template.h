/*
 * Every kernel, written once. The file of an instruction set includes vector.h, defines these, and
 * then includes this file, which leaves the initialiser KERNEL_TABLE:
 *
 *   load_short, store_short   move 1 to WIDTH bytes and touch no others; a load fills with zeros
 *   widen_f16, narrow_f16     Float16 to and from Float32, to nearest even
 *   widen_u16, narrow_u32     16 to and from 32 bits, for values that fit
 *   interleave_bf16           rounds two registers into the low and high halves of each lane
 *   join_halves               two half registers as one
 *   load_quarter              WIDTH / 4 bytes into the first 16-bit lanes; the rest hold anything
 *   store_quarter             the reverse, for values that fit
 *   any_nan                   whether any lane of two registers is NaN
 */
#ifndef ICCL_KERNELS_TEMPLATE_H
#define ICCL_KERNELS_TEMPLATE_H

#include "devices/cpu/kernels/float8.h"
#include "devices/cpu/kernels/lanes.h"

/* Operations update the accumulator `x` with `y`. Integers that may wrap are unsigned. */
#define ADD(type, x, y) ((x) += (y))
#define MULTIPLY(type, x, y) ((x) *= (y))
#define LARGER(type, x, y) ((x) = SELECT(type, (y) > (x), y, x))
#define SMALLER(type, x, y) ((x) = SELECT(type, (y) < (x), y, x))
#define AND(type, x, y) ((x) &= (y))
#define OR(type, x, y) ((x) |= (y))
#define XOR(type, x, y) ((x) ^= (y))
#define ADD_PAIR(type, x, y) ((x).a += (y).a, (x).b += (y).b)
#define MULTIPLY_PAIR(type, x, y) ((x).a *= (y).a, (x).b *= (y).b)
#define ADD_QUAD(type, x, y) (ADD_PAIR(pair, (x).even, (y).even), ADD_PAIR(pair, (x).odd, (y).odd))
#define MULTIPLY_QUAD(type, x, y) \
    (MULTIPLY_PAIR(pair, (x).even, (y).even), MULTIPLY_PAIR(pair, (x).odd, (y).odd))

/* What happens to an accumulator before it is stored. */
#define KEEP(value, ranks) ((void)(ranks), value)

/* Multiplying by the inverse of a power of two gives the quotient's bits, several times sooner. */
INLINE f32 mean_f32(f32 sum, int ranks)
{
    float inverse = 1 / (float)ranks;
    return ranks & (ranks - 1) ? sum / (float)ranks : sum * inverse;
}

INLINE f64 mean_f64(f64 sum, int ranks)
{
    double inverse = 1 / (double)ranks;
    return ranks & (ranks - 1) ? sum / (double)ranks : sum * inverse;
}

INLINE pair mean_pair(pair sum, int ranks)
{
    return (pair){mean_f32(sum.a, ranks), mean_f32(sum.b, ranks)};
}

INLINE quad mean_quad(quad sum, int ranks)
{
    return (quad){mean_pair(sum.even, ranks), mean_pair(sum.odd, ranks)};
}

/*
 * Vector units cannot divide integers. A float quotient truncates to the exact one as long as the
 * float holds the sum exactly, which the rank count bounds.
 */
static TARGET __attribute__((noinline)) u32 mean_u32(u32 sum, int ranks)
{
    if (ICCL_UNLIKELY(ranks > 1 << (24 - 8)))
        return (u32)((i32)sum / ranks);
    return (u32) __builtin_convertvector(__builtin_convertvector((i32)sum, f32) / (float)ranks,
                                         i32);
}

static TARGET __attribute__((noinline)) u64 mean_u64(u64 sum, int ranks)
{
    if (ICCL_UNLIKELY(ranks > 1 << (53 - 32)))
        return (u64)((i64)sum / (int64_t)ranks);
    return (u64) __builtin_convertvector(__builtin_convertvector((i64)sum, f64) / (double)ranks,
                                         i64);
}

/*
 * Two sources get a loop with their pointers in registers. More are walked two registers at a time.
 * What is left goes through the same arithmetic by way of a padded copy. Each step loads before it
 * stores, so dst may be a source.
 */
#define KERNEL(name, type, in, operate, finish, out)                                               \
    static TARGET void name(void *dst, const void *const *sources, int source_count, size_t count, \
                            int ranks)                                                             \
    {                                                                                              \
        const size_t lanes = in##_LANES, in_size = in##_SIZE, out_size = out##_SIZE;               \
        const char *first = sources[0];                                                            \
        char *to = dst;                                                                            \
        size_t i = 0;                                                                              \
        if (source_count == 2) {                                                                   \
            for (const char *second = sources[1]; i + lanes <= count; i += lanes) {                \
                type x = load_##in(first + i * in_size), y = load_##in(second + i * in_size);      \
                operate(type, x, y);                                                               \
                store_##out(to + i * out_size, finish(x, ranks));                                  \
            }                                                                                      \
        }                                                                                          \
        for (; i + 2 * lanes <= count; i += 2 * lanes) {                                           \
            type x = load_##in(first + i * in_size);                                               \
            type next_x = load_##in(first + (i + lanes) * in_size);                                \
            for (int s = 1; s < source_count; s++) {                                               \
                const char *from = (const char *)sources[s] + i * in_size;                         \
                type y = load_##in(from), next_y = load_##in(from + lanes * in_size);              \
                operate(type, x, y);                                                               \
                operate(type, next_x, next_y);                                                     \
            }                                                                                      \
            store_##out(to + i * out_size, finish(x, ranks));                                      \
            store_##out(to + (i + lanes) * out_size, finish(next_x, ranks));                       \
        }                                                                                          \
        for (; i < count; i += lanes) {                                                            \
            size_t left = iccl_min(count - i, lanes);                                              \
            u8 padded = load_short(first + i * in_size, left * in_size);                           \
            type x = load_##in(&padded);                                                           \
            for (int s = 1; s < source_count; s++) {                                               \
                padded = load_short((const char *)sources[s] + i * in_size, left * in_size);       \
                type y = load_##in(&padded);                                                       \
                operate(type, x, y);                                                               \
            }                                                                                      \
            store_##out(&padded, finish(x, ranks));                                                \
            store_short(to + i * out_size, &padded, left * out_size);                              \
        }                                                                                          \
    }

/* A name that ends in _from reads partial results, and one that ends in _to writes them. */
#define SUM_AND_PROD(type)                          \
    KERNEL(sum_##type, type, type, ADD, KEEP, type) \
    KERNEL(prod_##type, type, type, MULTIPLY, KEEP, type)

#define MAX_AND_MIN(name, type, larger, smaller)           \
    KERNEL(max_##name, type, larger, LARGER, KEEP, larger) \
    KERNEL(min_##name, type, smaller, SMALLER, KEEP, smaller)

#define INTEGER_KERNELS(bits)                       \
    SUM_AND_PROD(u##bits)                           \
    MAX_AND_MIN(i##bits, i##bits, i##bits, i##bits) \
    MAX_AND_MIN(u##bits, u##bits, u##bits, u##bits)

#define INTEGER_AVG(name, sum)                                             \
    KERNEL(avg_##name, sum, narrow_##name, ADD, mean_##sum, narrow_##name) \
    KERNEL(avg_##name##_from, sum, sum, ADD, mean_##sum, narrow_##name)    \
    KERNEL(avg_##name##_to, sum, narrow_##name, ADD, KEEP, sum)

#define FLOAT_KERNELS(type, key)                   \
    SUM_AND_PROD(type)                             \
    MAX_AND_MIN(type, key, type##_max, type##_min) \
    KERNEL(avg_##type, type, type, ADD, mean_##type, type)

#define PARTIAL_KERNELS(name)                                  \
    KERNEL(sum_##name##_from, f32, f32, ADD, KEEP, name)       \
    KERNEL(prod_##name##_from, f32, f32, MULTIPLY, KEEP, name) \
    KERNEL(avg_##name##_from, f32, f32, ADD, mean_f32, name)   \
    KERNEL(sum_##name##_to, f32, name, ADD, KEEP, f32)         \
    KERNEL(prod_##name##_to, f32, name, MULTIPLY, KEEP, f32)

#define HALF_KERNELS(name)                                                   \
    MAX_AND_MIN(name, i16, name##_max, name##_min)                           \
    KERNEL(sum_##name, pair, name##_pair, ADD_PAIR, KEEP, name##_pair)       \
    KERNEL(prod_##name, pair, name##_pair, MULTIPLY_PAIR, KEEP, name##_pair) \
    KERNEL(avg_##name, pair, name##_pair, ADD_PAIR, mean_pair, name##_pair)  \
    PARTIAL_KERNELS(name)

#define FLOAT8_KERNELS(name)                                                 \
    MAX_AND_MIN(name, i8, name##_max, name##_min)                            \
    KERNEL(sum_##name, quad, name##_quad, ADD_QUAD, KEEP, name##_quad)       \
    KERNEL(prod_##name, quad, name##_quad, MULTIPLY_QUAD, KEEP, name##_quad) \
    KERNEL(avg_##name, quad, name##_quad, ADD_QUAD, mean_quad, name##_quad)  \
    PARTIAL_KERNELS(name)

/* A bitwise op treats all bytes alike, so wider elements only count more of them. */
#define BYTEWISE(name, bits)                                                                   \
    static TARGET void name##_u##bits(void *dst, const void *const *sources, int source_count, \
                                      size_t count, int ranks)                                 \
    {                                                                                          \
        name##_u8(dst, sources, source_count, (bits) / 8 * count, ranks);                      \
    }

#define BITWISE_KERNELS(name, operate)           \
    KERNEL(name##_u8, u8, u8, operate, KEEP, u8) \
    BYTEWISE(name, 16)                           \
    BYTEWISE(name, 32)                           \
    BYTEWISE(name, 64)

BITWISE_KERNELS(bit_and, AND)
BITWISE_KERNELS(bit_or, OR)
BITWISE_KERNELS(bit_xor, XOR)
INTEGER_KERNELS(8)
INTEGER_KERNELS(16)
INTEGER_KERNELS(32)
INTEGER_KERNELS(64)
INTEGER_AVG(i8, u32)
INTEGER_AVG(u8, u32)
INTEGER_AVG(i16, u64)
INTEGER_AVG(u16, u64)
INTEGER_AVG(i32, u64)
INTEGER_AVG(u32, u64)
FLOAT8_KERNELS(e4m3)
FLOAT8_KERNELS(e5m2)
HALF_KERNELS(f16)
HALF_KERNELS(bf16)
FLOAT_KERNELS(f32, i32)
FLOAT_KERNELS(f64, i64)

/* clang-format off */
/* A row lists the ops by iccl_op_index, each in the order of enum iccl_kernel_form. */
#define SAME(kernel) {kernel, kernel, kernel, kernel}

#define INTEGER_ROW(name, wrapping, avg, partial_sum)                                    \
    {SAME(sum_##wrapping), SAME(prod_##wrapping), SAME(max_##name), SAME(min_##name),    \
     {avg, avg##_from, avg##_to, partial_sum},                                           \
     SAME(bit_and_##wrapping), SAME(bit_or_##wrapping), SAME(bit_xor_##wrapping)}

#define WIDENED_ROW(name)                                                                \
    {{sum_##name, sum_##name##_from, sum_##name##_to, sum_f32},                          \
     {prod_##name, prod_##name##_from, prod_##name##_to, prod_f32},                      \
     SAME(max_##name), SAME(min_##name),                                                 \
     {avg_##name, avg_##name##_from, sum_##name##_to, sum_f32}}

#define FLOAT_ROW(name)                                                                  \
    {SAME(sum_##name), SAME(prod_##name), SAME(max_##name), SAME(min_##name),            \
     {avg_##name, avg_##name, sum_##name, sum_##name}}

#define KERNEL_TABLE {                                                                   \
    [infinicclInt8] = INTEGER_ROW(i8, u8, avg_i8, sum_u32),                              \
    [infinicclInt16] = INTEGER_ROW(i16, u16, avg_i16, sum_u64),                          \
    [infinicclInt32] = INTEGER_ROW(i32, u32, avg_i32, sum_u64),                          \
    [infinicclInt64] = INTEGER_ROW(i64, u64, iccl_kernel_avg_i64, iccl_kernel_sum_u128), \
    [infinicclUInt8] = INTEGER_ROW(u8, u8, avg_u8, sum_u32),                             \
    [infinicclUInt16] = INTEGER_ROW(u16, u16, avg_u16, sum_u64),                         \
    [infinicclUInt32] = INTEGER_ROW(u32, u32, avg_u32, sum_u64),                         \
    [infinicclUInt64] = INTEGER_ROW(u64, u64, iccl_kernel_avg_u64, iccl_kernel_sum_u128), \
    [infinicclFloat16] = WIDENED_ROW(f16),                                               \
    [infinicclBFloat16] = WIDENED_ROW(bf16),                                             \
    [infinicclFloat32] = FLOAT_ROW(f32),                                                 \
    [infinicclFloat64] = FLOAT_ROW(f64),                                                 \
    [ICCL_INDEX_E4M3] = WIDENED_ROW(e4m3),                                               \
    [ICCL_INDEX_E5M2] = WIDENED_ROW(e5m2)}
/* clang-format on */

#endif
