#include "tools/bench/pattern.h"

#include <math.h>
#include <string.h>

#include "common/util/macros.h"
#include "common/util/types.h"

/* Every whole number of this many bits is exact in the type. */
static const int exact_bits[ICCL_TYPES] = {7, 15, 31, 63, 8, 16, 32, 63, 11, 8, 24, 53, 4, 3};

static uint64_t all_ones(int bits)
{
    return (UINT64_C(1) << bits) - 1;
}

struct iccl_pattern iccl_pattern_make(infinicclDataType_t type, infinicclRedOp_t op, int ranks,
                                      uint32_t seed)
{
    int bits = exact_bits[iccl_type_index(type)];
    struct iccl_pattern pattern = {type, op, ranks, seed, ranks, all_ones(bits)};
    if (op == infinicclProd) {
        pattern.active = (int)iccl_min(ranks, bits / 2);
        pattern.largest = all_ones(bits / pattern.active);
    } else if (op == infinicclSum || op == infinicclAvg) {
        pattern.active = (int)iccl_min(ranks, all_ones(bits) / 3);
        pattern.largest = all_ones(bits) / pattern.active;
    } else if (op == infinicclBitAnd || op == infinicclBitOr) {
        pattern.active = (int)iccl_min(ranks, 3); /* more would leave all bits alike */
    }
    return pattern;
}

/* The SplitMix64 finaliser. */
static uint64_t mix(uint64_t x)
{
    x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
    return x ^ (x >> 31);
}

static int64_t input(const struct iccl_pattern *pattern, int rank, size_t index)
{
    /* The active ranks change from element to element, so that every rank counts somewhere. */
    if ((rank + index) % pattern->ranks >= (size_t)pattern->active)
        return pattern->op == infinicclBitAnd ? -1 : pattern->op == infinicclProd;
    uint64_t random = mix(mix((uint64_t)pattern->seed << 32 | (uint32_t)rank) + index);
    int64_t magnitude = (int64_t)(1 + (random >> 1) % pattern->largest);
    bool is_unsigned = pattern->type >= infinicclUInt8 && pattern->type <= infinicclUInt64;
    return !is_unsigned && (random & 1) ? -magnitude : magnitude;
}

/* Avg is left undivided. */
static int64_t reduced(const struct iccl_pattern *pattern, size_t index)
{
    int64_t result = input(pattern, 0, index);
    for (int rank = 1; rank < pattern->ranks; rank++) {
        int64_t value = input(pattern, rank, index);
        if (pattern->op == infinicclProd)
            result *= value;
        else if (pattern->op == infinicclMax)
            result = value > result ? value : result;
        else if (pattern->op == infinicclMin)
            result = value < result ? value : result;
        else if (pattern->op == infinicclBitAnd)
            result &= value;
        else if (pattern->op == infinicclBitOr)
            result |= value;
        else if (pattern->op == infinicclBitXor)
            result ^= value;
        else
            result += value;
    }
    return result;
}

/* Rounds a value in range, without the library's help: its conversions are under test. */
static uint16_t to_short_float(double value, int width, int fraction_bits, int least_exponent)
{
    if (value == 0)
        return 0;
    int exponent = ilogb(value) < least_exponent ? least_exponent : ilogb(value);
    long significand = lrint(ldexp(fabs(value), fraction_bits - exponent));
    /* The significand's leading bit carries into the exponent field. */
    long bits = ((long)(exponent - least_exponent) << fraction_bits) + significand;
    return (uint16_t)(value < 0 ? bits | 1 << (width - 1) : bits);
}

static void store(infinicclDataType_t type, int64_t value, int divisor, void *out, size_t i)
{
    double real = (double)value / divisor;
    if (type == infinicclFloat64)
        ((double *)out)[i] = real;
    else if (type == infinicclFloat32)
        ((float *)out)[i] = (float)real;
    else if (type == infinicclFloat16)
        ((uint16_t *)out)[i] = to_short_float(real, 16, 10, -14);
    else if (type == infinicclBFloat16)
        ((uint16_t *)out)[i] = to_short_float(real, 16, 7, -126);
    else if (type == infinicclFloat8e4m3)
        ((uint8_t *)out)[i] = (uint8_t)to_short_float(real, 8, 3, -6);
    else if (type == infinicclFloat8e5m2)
        ((uint8_t *)out)[i] = (uint8_t)to_short_float(real, 8, 2, -14);
    else if (iccl_type_size(type) == 8)
        ((uint64_t *)out)[i] = (uint64_t)(value / divisor);
    else if (iccl_type_size(type) == 4)
        ((uint32_t *)out)[i] = (uint32_t)(value / divisor);
    else if (iccl_type_size(type) == 2)
        ((uint16_t *)out)[i] = (uint16_t)(value / divisor);
    else
        ((uint8_t *)out)[i] = (uint8_t)(value / divisor);
}

void iccl_pattern_write(const struct iccl_pattern *pattern, int rank, size_t first, size_t count,
                        void *out)
{
    bool reduce = rank == ICCL_PATTERN_REDUCED;
    int divisor = reduce && pattern->op == infinicclAvg ? pattern->ranks : 1;
    for (size_t i = 0; i < count; i++) {
        size_t index = (first + i) % ICCL_PATTERN_PERIOD;
        int64_t value = reduce ? reduced(pattern, index) : input(pattern, rank, index);
        store(pattern->type, value, divisor, out, i);
    }
}

const char *const iccl_shape_names[ICCL_SHAPES] = {"exact", "smooth", "noise", "bits", "zeros"};

/* From -1 to 1. */
static double uniform(uint64_t key)
{
    return (double)(int64_t)mix(key) * 0x1p-63;
}

/* Random heights every 2^scale elements, joined by curves. */
static double hills(uint64_t key, size_t index, int scale)
{
    uint64_t knot = key + ((uint64_t)scale << 56) + (index >> scale);
    double along = (double)(index & all_ones(scale)) / (double)(1 << scale), left = uniform(knot);
    return left + (uniform(knot + 1) - left) * along * along * (3 - 2 * along);
}

static double shape_value(enum iccl_shape shape, uint64_t key, size_t index)
{
    if (shape == ICCL_SHAPE_SMOOTH)
        return 80 * hills(key, index, 12) + 18 * hills(key, index, 8) + 1.9 * hills(key, index, 4) +
               0.01 * uniform(key + index);
    double sum = 0;
    for (int term = 0; term < 3 && shape == ICCL_SHAPE_NOISE; term++)
        sum += uniform(key + 3 * index + term);
    return sum;
}

void iccl_shape_write(enum iccl_shape shape, infinicclDataType_t type, int rank, size_t first,
                      size_t count, void *out)
{
    const int fraction = 1 << 30;
    uint64_t key = mix((uint64_t)rank + 1);
    size_t size = iccl_type_size(type);
    for (size_t i = 0; i < count; i++) {
        if (shape == ICCL_SHAPE_BITS)
            memcpy((char *)out + i * size, &(uint64_t){mix(key + first + i)}, size);
        else
            store(type, (int64_t)(shape_value(shape, key, first + i) * fraction), fraction, out, i);
    }
}
