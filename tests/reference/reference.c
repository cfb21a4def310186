#include "tests/reference/reference.h"

#include <math.h>
#include <string.h>

const struct reference_type reference_types[infinicclFloat8e5m2 + 1] = {
    [infinicclInt8] = {"Int8", 1, true, 0, 0},
    [infinicclInt16] = {"Int16", 2, true, 0, 0},
    [infinicclInt32] = {"Int32", 4, true, 0, 0},
    [infinicclInt64] = {"Int64", 8, true, 0, 0},
    [infinicclUInt8] = {"UInt8", 1, false, 0, 0},
    [infinicclUInt16] = {"UInt16", 2, false, 0, 0},
    [infinicclUInt32] = {"UInt32", 4, false, 0, 0},
    [infinicclUInt64] = {"UInt64", 8, false, 0, 0},
    [infinicclFloat16] = {"Float16", 2, true, 10, 0},
    [infinicclBFloat16] = {"BFloat16", 2, true, 7, 0},
    [infinicclFloat32] = {"Float32", 4, true, 23, 0},
    [infinicclFloat64] = {"Float64", 8, true, 52, 0},
    [infinicclFloat8e4m3] = {"Float8e4m3", 1, true, 3, 448},
    [infinicclFloat8e5m2] = {"Float8e5m2", 1, true, 2, 57344},
};

const char *const reference_op_names[infinicclBitXor + 1] = {
    "Sum", "Prod", "Max", "Min", "Avg", [infinicclBitAnd] = "BitAnd", "BitOr", "BitXor"};

const infinicclRedOp_t reference_ops[] = {infinicclSum,   infinicclProd,  infinicclMax,
                                          infinicclMin,   infinicclAvg,   infinicclBitAnd,
                                          infinicclBitOr, infinicclBitXor};

int reference_op_count(infinicclDataType_t type)
{
    return reference_types[type].mantissa ? infinicclNumOps
                                          : (int)(sizeof reference_ops / sizeof *reference_ops);
}

/* Where the low `size` bytes of a uint64_t start. */
#define LOW_END(size) (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 8 - (size) : 0)

uint64_t reference_load(infinicclDataType_t type, const void *array, size_t index)
{
    size_t size = reference_types[type].size;
    uint64_t bits = 0;
    memcpy((char *)&bits + LOW_END(size), (const char *)array + index * size, size);
    return bits;
}

void reference_store(infinicclDataType_t type, void *array, size_t index, uint64_t bits)
{
    size_t size = reference_types[type].size;
    memcpy((char *)array + index * size, (char *)&bits + LOW_END(size), size);
}

static uint64_t sign_bit(infinicclDataType_t type)
{
    return UINT64_C(1) << (8 * reference_types[type].size - 1);
}

static uint64_t wrap(infinicclDataType_t type, uint64_t bits)
{
    return bits & (2 * sign_bit(type) - 1);
}

static __int128 integer_value(infinicclDataType_t type, uint64_t bits)
{
    bool negative = reference_types[type].is_signed && (bits & sign_bit(type));
    return negative ? bits - 2 * (__int128)sign_bit(type) : bits;
}

/* The exponent field of infinities and NaNs. Half of it is the bias. */
static int top_exponent(infinicclDataType_t type)
{
    return (int)((sign_bit(type) - 1) >> reference_types[type].mantissa);
}

uint64_t reference_encode(infinicclDataType_t type, double value)
{
    int mantissa = reference_types[type].mantissa;
    if (!mantissa)
        return wrap(type, (uint64_t)(int64_t)value);
    int bias = top_exponent(type) / 2;
    uint64_t infinity = (uint64_t)top_exponent(type) << mantissa;
    uint64_t sign = signbit(value) ? sign_bit(type) : 0;
    double saturation = reference_types[type].saturation;
    if (isnan(value))
        return saturation ? 0x7f : infinity | UINT64_C(1) << (mantissa - 1);
    if (saturation)
        value = fmin(fabs(value), saturation);
    int exponent = value == 0 ? 1 - bias : ilogb(value);
    if (exponent > bias && !saturation)
        return sign | infinity;
    if (exponent < 1 - bias)
        exponent = 1 - bias;
    /* The leading one of a normal number, and any carry from rounding, raise the exponent. */
    uint64_t units = (uint64_t)rint(ldexp(fabs(value), mantissa - exponent));
    return sign | (((uint64_t)(exponent + bias - 1) << mantissa) + units);
}

double reference_decode(infinicclDataType_t type, uint64_t bits)
{
    int mantissa = reference_types[type].mantissa;
    if (!mantissa)
        return (double)integer_value(type, bits);
    int top = top_exponent(type), exponent = (int)(bits >> mantissa) & top;
    uint64_t one = UINT64_C(1) << mantissa, fraction = bits & (one - 1);
    double size;
    /* At its top exponent, e4m3 has numbers and one NaN. */
    if (exponent == top && (type != infinicclFloat8e4m3 || fraction == one - 1))
        size = fraction ? NAN : INFINITY;
    else if (exponent == 0)
        size = ldexp((double)fraction, 1 - top / 2 - mantissa);
    else
        size = ldexp((double)(one + fraction), exponent - top / 2 - mantissa);
    return bits & sign_bit(type) ? -size : size;
}

static uint64_t reduce_integers(infinicclDataType_t type, infinicclRedOp_t op,
                                const uint64_t *values, int count, int ranks)
{
    __int128 result = integer_value(type, values[0]);
    for (int i = 1; i < count; i++) {
        __int128 value = integer_value(type, values[i]);
        if (op == infinicclSum || op == infinicclAvg)
            result += value;
        else if (op == infinicclProd)
            result = (uint64_t)result * (uint64_t)value;
        else if (op == infinicclBitAnd)
            result &= value;
        else if (op == infinicclBitOr)
            result |= value;
        else if (op == infinicclBitXor)
            result ^= value;
        else if (op == infinicclMax ? value > result : value < result)
            result = value;
    }
    return wrap(type, (uint64_t)(op == infinicclAvg ? result / ranks : result));
}

static bool is_below(double a, double b)
{
    return a < b || (a == b && signbit(a) && !signbit(b));
}

/* One operation in double, then rounded to float, equals that operation in float. */
static double accumulate(infinicclDataType_t type, double value)
{
    return type == infinicclFloat64 ? value : (float)value;
}

static uint64_t reduce_floats(infinicclDataType_t type, infinicclRedOp_t op, const uint64_t *values,
                              int count, int ranks)
{
    double result = reference_decode(type, values[0]);
    for (int i = 1; i < count; i++) {
        double value = reference_decode(type, values[i]);
        if (op == infinicclSum || op == infinicclAvg)
            result = accumulate(type, result + value);
        else if (op == infinicclProd)
            result = accumulate(type, result * value);
        else if (isnan(value) ||
                 (op == infinicclMax ? is_below(result, value) : is_below(value, result)))
            result = value;
    }
    return reference_encode(type, op == infinicclAvg ? accumulate(type, result / ranks) : result);
}

uint64_t reference_reduce(infinicclDataType_t type, infinicclRedOp_t op, const uint64_t *values,
                          int count, int ranks)
{
    if (reference_types[type].mantissa)
        return reduce_floats(type, op, values, count, ranks);
    return reduce_integers(type, op, values, count, ranks);
}
