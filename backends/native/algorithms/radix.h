/* The arithmetic of trees in which each member meets up to `radix` others in a round. */
#ifndef ICCL_NATIVE_RADIX_H
#define ICCL_NATIVE_RADIX_H

#include "common/util/macros.h"

static inline size_t iccl_power(size_t radix, size_t exponent)
{
    return exponent ? radix * iccl_power(radix, exponent - 1) : 1;
}

static inline size_t iccl_rounds_among(size_t members, size_t radix)
{
    return members > 1 ? 1 + iccl_rounds_among(iccl_divide_up(members, radix), radix) : 0;
}

/* The least that reaches so many members in so many rounds. */
static inline size_t iccl_least_radix(size_t members, size_t rounds)
{
    size_t radix = 2;
    while (iccl_power(radix, rounds) < members)
        radix++;
    return radix;
}

#endif
