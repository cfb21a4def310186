/*
 * The arithmetic of devices/cpu/kernels, one element at a time. A float's accumulator is the bits
 * of a Float32 or, for a Float64, its own.
 */
#ifndef ICCL_CUDA_KERNELS_ELEMENTS_H
#define ICCL_CUDA_KERNELS_ELEMENTS_H

#include "devices/cuda/kernels/block.h"

DEVICE uint64_t load_element(const char *array, unsigned size, size_t i)
{
    if (size == 1 || (uintptr_t)array % size)
        return read_bytes((const uint8_t *)array + i * size, size);
    return size == 2   ? ((const uint16_t *)array)[i]
           : size == 4 ? ((const uint32_t *)array)[i]
                       : ((const uint64_t *)array)[i];
}

DEVICE void store_element(char *array, unsigned size, size_t i, uint64_t bits)
{
    if (size == 1 || (uintptr_t)array % size)
        write_bytes((uint8_t *)array + i * size, bits, size);
    else if (size == 2)
        ((uint16_t *)array)[i] = (uint16_t)bits;
    else if (size == 4)
        ((uint32_t *)array)[i] = (uint32_t)bits;
    else
        ((uint64_t *)array)[i] = bits;
}

/* Float16 and the 8-bit floats. Codes are without their sign. */
struct small_float {
    unsigned sign, mantissa, bias;
    uint32_t finite, saturated, nan; /* the largest finite code; what larger values become */
};

DEVICE struct small_float small_float_of(infinicclDataType_t type)
{
    const struct small_float half = {15, 10, 15, 0x7bff, 0x7c00, 0x7e00},
                             e4m3 = {7, 3, 7, 0x7e, 0x7e, 0x7f},
                             e5m2 = {7, 2, 15, 0x7b, 0x7b, 0x7f};
    return type == infinicclFloat16 ? half : type == infinicclFloat8e4m3 ? e4m3 : e5m2;
}

DEVICE float power_of_two(int exponent)
{
    return single_of((uint32_t)(127 + exponent) << 23);
}

DEVICE uint64_t widen(infinicclDataType_t type, uint64_t bits)
{
    if (type == infinicclFloat32 || type == infinicclFloat64 || type == infinicclBFloat16)
        return type == infinicclBFloat16 ? bits << 16 : bits;
    const struct small_float form = small_float_of(type);
    const uint32_t code = (uint32_t)bits & ((1U << form.sign) - 1);
    uint32_t wide = (code << (23 - form.mantissa)) + ((127 - form.bias) << 23);
    if (code >> form.mantissa == 0)
        wide = bits_of_single((float)code * power_of_two(1 - (int)(form.bias + form.mantissa)));
    if (code > form.finite)
        wide = code == form.finite + 1 && type != infinicclFloat8e4m3 ? 0x7f800000 : 0x7fc00000;
    return wide | (uint32_t)bits >> form.sign << 31;
}

DEVICE bool is_nan(bool doubles, uint64_t bits)
{
    return doubles ? (bits & INT64_MAX) > 0x7ff0000000000000 : (bits & INT32_MAX) > 0x7f800000;
}

DEVICE uint64_t quiet_nan(bool doubles)
{
    return doubles ? 0x7ff8000000000000 : 0x7fc00000;
}

DEVICE uint32_t round_to_even(uint32_t bits, unsigned dropped)
{
    return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

DEVICE uint64_t narrow(infinicclDataType_t type, uint64_t bits)
{
    const bool doubles = type == infinicclFloat64, nan = is_nan(doubles, bits);
    bits = nan ? quiet_nan(doubles) : bits;
    if (doubles || type == infinicclFloat32 || type == infinicclBFloat16)
        return type == infinicclBFloat16 ? round_to_even((uint32_t)bits, 16) : bits;
    const struct small_float form = small_float_of(type);
    const uint32_t size = (uint32_t)bits & INT32_MAX;
    uint32_t code = round_to_even(size - ((127 - form.bias) << 23), 23 - form.mantissa);
    if (size < (128 - form.bias) << 23) {
        const float steps = single_of(size) * power_of_two((int)(form.bias + form.mantissa) - 1);
        code = bits_of_single(steps + 0x1p23F) & 0xffff;
    }
    code = code < form.saturated ? code : form.saturated;
    return nan ? form.nan : code | (uint32_t)bits >> 31 << form.sign;
}

/* An integer in the order of the floats, with -0 below +0. */
DEVICE int64_t order_of(bool doubles, uint64_t bits)
{
    const int64_t value = (int64_t)(doubles ? bits : bits << 32);
    return value < 0 ? value ^ INT64_MAX : value;
}

DEVICE uint64_t fold(bool doubles, infinicclRedOp_t op, uint64_t a, uint64_t b)
{
    if (op == infinicclMax || op == infinicclMin) {
        if (is_nan(doubles, a) || is_nan(doubles, b))
            return quiet_nan(doubles);
        return (order_of(doubles, a) > order_of(doubles, b)) == (op == infinicclMax) ? a : b;
    }
    if (doubles)
        return bits_of_double(op == infinicclProd ? double_of(a) * double_of(b)
                                                  : double_of(a) + double_of(b));
    const float x = single_of((uint32_t)a), y = single_of((uint32_t)b);
    return bits_of_single(op == infinicclProd ? x * y : x + y);
}

/* From an accumulator to the call's result. */
DEVICE uint64_t conclude(const struct iccl_kernel_call *call, bool doubles, uint64_t bits)
{
    if (call->op == infinicclAvg)
        bits = doubles ? bits_of_double(double_of(bits) / (double)call->ranks)
                       : bits_of_single(single_of((uint32_t)bits) / (float)call->ranks);
    return narrow(call->result_type, bits);
}

/* Takes element `i` from a decoder. */
DEVICE void deliver(const struct block_frame *frame, unsigned i, uint64_t bits)
{
    if (frame->reduces)
        bits = widen(frame->type, bits);
    if (frame->reduces && !frame->is_first)
        bits = fold(frame->size == 8, frame->op, get_value(frame, i), bits);
    set_value(frame, i, bits);
}

/* Calls `function` with the type as a constant, so that the compiler makes a version for each. */
#define FOR_ITS_FLOAT(type, function, ...)            \
    do {                                              \
        if ((type) == infinicclFloat32)               \
            function(infinicclFloat32, __VA_ARGS__);  \
        else if ((type) == infinicclBFloat16)         \
            function(infinicclBFloat16, __VA_ARGS__); \
        else if ((type) == infinicclFloat16)          \
            function(infinicclFloat16, __VA_ARGS__);  \
        else                                          \
            function(infinicclFloat64, __VA_ARGS__);  \
    } while (0)

#endif
