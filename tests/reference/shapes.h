/* Floats of the kinds that codecs find easy and hard. */
#ifndef ICCL_TESTS_SHAPES_H
#define ICCL_TESTS_SHAPES_H

#include <math.h>

#include "tests/reference/reference.h"

enum shape { SMOOTH, NOISY, HOLES, MASKED, ANY_BITS, TOP_OF_TYPE, DENORMAL, SPARSE, SHAPES };

/* From -1 to 1. */
static inline double shape_uniform(uint64_t *seed)
{
    return (double)(reference_random(seed) >> 11) / 0x1p52 - 1;
}

/* Ordinary values lie within this of 0. */
static inline double shape_scale(infinicclDataType_t type, enum shape shape)
{
    return shape == DENORMAL      ? 100 * reference_decode(type, 1)
           : shape == TOP_OF_TYPE ? reference_decode(type, reference_encode(type, INFINITY) - 1)
           : type == infinicclBFloat16 ? 1e6
                                       : 100;
}

static inline uint64_t shape_element(infinicclDataType_t type, enum shape shape, size_t index,
                                     uint64_t *seed)
{
    static const double holes[] = {NAN, INFINITY, -INFINITY, -1e34, 9.97e36};
    const uint64_t random = reference_random(seed);
    if (shape == ANY_BITS)
        return random;
    if (shape == TOP_OF_TYPE)
        return reference_encode(type, INFINITY) - 1 - random % 8;
    if (shape == HOLES && random % 50 == 0)
        return random >> 62 ? reference_encode(type, holes[random / 50 % 5])
                            : reference_encode(type, INFINITY) + 1 + random / 50 % 100;
    if (shape == MASKED && index / 300 % 3 == 1)
        return reference_encode(type, -1e34);
    const double noise = shape_uniform(seed);
    const double value = shape == NOISY ? noise : sin((double)index / 200) + noise / 1000;
    return reference_encode(type,
                            shape == SPARSE && random % 20 ? 0 : value * shape_scale(type, shape));
}

#endif
