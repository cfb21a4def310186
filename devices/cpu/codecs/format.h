/* What the CPU's codecs and the GPU's kernels must agree on, for their frames to be the same. */
#ifndef ICCL_CODECS_FORMAT_H
#define ICCL_CODECS_FORMAT_H

#include <float.h>
#include <math.h>
#include <stdint.h>

#include "devices/cpu/codecs/floats.h"

/* Elements lie in rows of 8, whatever the width of a register. */
#define ICCL_ROW ((size_t)8)
#define ICCL_GROUP (4 * ICCL_ROW) /* grid points whose differences share a bit width */
#define ICCL_CHUNK_GROUPS 32

struct iccl_grid {
    double step;
    double limit;   /* of the error */
    double largest; /* of a restored value */
};

/*
 * The margins cover the roundings of the check and of most products. A step is never denormal, as
 * programs may flush those to zero; under so small a bound, whole numbers still compress.
 */
ICCL_HOST_DEVICE struct iccl_grid iccl_grid_lay(infinicclDataType_t type, double bound)
{
    const bool doubles = type == infinicclFloat64;
    const double limit =
        fmin(iccl_floats_wide_bound(type, bound), doubles ? 1e290 : 1e28) * (1 - 0x1p-20);
    const bool normal = limit >= (doubles ? DBL_MIN : FLT_MIN);
    const struct iccl_grid grid = {normal ? limit * (2 - 0x1p-6) : 1, normal ? limit : 0,
                                   iccl_floats_largest(type)};
    return grid;
}

#define ICCL_TILE_ROWS 32
#define ICCL_TILE (ICCL_TILE_ROWS * ICCL_ROW) /* each column is one Hadamard block */
#define ICCL_TILE_BYTES(bits) (ICCL_ROW * sizeof(uint16_t) + ICCL_TILE * (bits) / 8)
/* Rows whose sign is flipped first, so that smooth data does not pile up in one coefficient. */
#define ICCL_TILE_FLIPS 0x2c6e9d17U
/* The bits of 2^-100. Below it the steps would be denormal, which programs may flush to zero. */
#define ICCL_TILE_TINY (27 << 23)

/* An error is less than 2.5 times the block's largest value, so Float16 stays finite below this. */
ICCL_HOST_DEVICE float iccl_tile_huge(infinicclDataType_t type)
{
    return type == infinicclFloat16 ? 16384 : (float)ICCL_FLOATS_HUGE;
}

/* A double that Float32 has no room for becomes a NaN, which keeps its tile as it is. */
ICCL_HOST_DEVICE float iccl_tile_single(double value)
{
    const bool fits = fabs(value) < ICCL_FLOATS_HUGE && (fabs(value) > 0x1p-126 || value == 0);
    return fits ? (float)value : NAN;
}

/* A code has each column's step, as a BFloat16, and then rows of words that hold several rows. */
ICCL_HOST_DEVICE size_t iccl_tile_word(size_t column, int row, int bits)
{
    return ICCL_ROW * sizeof(uint16_t) + (row * bits / 32 * ICCL_ROW + column) * sizeof(uint32_t);
}

#define ICCL_EXPONENTS 256
#define ICCL_RICE_MAX 7
#define ICCL_EXPONENT_HEAD 6

/* Where an element's exponent byte begins. Float16's has three bits of the mantissa too. */
ICCL_HOST_DEVICE unsigned iccl_exponent_shift(size_t size)
{
    return size == 2 ? 7 : size == 4 ? 23 : 52;
}

/* The other bits, moved together; and the reverse. */
ICCL_HOST_DEVICE uint64_t iccl_exponent_strip(uint64_t element, unsigned shift)
{
    return (element & ((UINT64_C(1) << shift) - 1)) | element >> (shift + 8) << shift;
}

ICCL_HOST_DEVICE uint64_t iccl_exponent_insert(uint64_t rest, unsigned exponent, unsigned shift)
{
    return (rest & ((UINT64_C(1) << shift) - 1)) | (rest >> shift << 8 | exponent) << shift;
}

/* Where the parts of a code begin; see exponent.c. */
struct iccl_exponent_layout {
    size_t remainders, quotients, rest, end;
};

ICCL_HOST_DEVICE struct iccl_exponent_layout
iccl_exponent_lay(size_t count, size_t size, unsigned exponents, unsigned rice, size_t words)
{
    struct iccl_exponent_layout layout;
    layout.remainders = iccl_round_up(ICCL_EXPONENT_HEAD + exponents, 4);
    layout.quotients = layout.remainders + iccl_divide_up(count, ICCL_GROUP) * rice * 4;
    layout.rest = layout.quotients + words * 4;
    layout.end = layout.rest + count * (size - 1);
    return layout;
}

#endif
