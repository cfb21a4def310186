/*
 * Test data whose result is known to the bit.
 *
 * Inputs are pseudo-random whole numbers, kept so small that every partial result is exact in the
 * element type. So the order of a reduction does not matter, and a check needs no tolerance.
 */
#ifndef ICCL_BENCH_PATTERN_H
#define ICCL_BENCH_PATTERN_H

#include <stdint.h>

#include "infiniccl/infiniccl.h"

/* The data repeats after this many elements: a prime, so that a misplaced chunk still shows. */
#define ICCL_PATTERN_PERIOD ((size_t)32749)
/* In place of a rank: the reduction of all ranks' inputs. */
#define ICCL_PATTERN_REDUCED (-1)

struct iccl_pattern {
    infinicclDataType_t type;
    infinicclRedOp_t op;
    int ranks;
    uint32_t seed;
    int active;       /* ranks that, in one element, hold something other than the identity */
    uint64_t largest; /* magnitude of an input */
};

/* For data that is only moved, pass Max: it uses the type's whole exact range. */
struct iccl_pattern iccl_pattern_make(infinicclDataType_t type, infinicclRedOp_t op, int ranks,
                                      uint32_t seed);

/* Writes `count` elements of a rank's input, from index `first`, to host memory. */
void iccl_pattern_write(const struct iccl_pattern *pattern, int rank, size_t first, size_t count,
                        void *out);

/* Data like a program's, whose result is known only to within rounding. */
enum iccl_shape {
    ICCL_SHAPE_EXACT,  /* the pattern above */
    ICCL_SHAPE_SMOOTH, /* a field with three scales and a little noise, within 100 of zero */
    ICCL_SHAPE_NOISE,  /* independent and bell-shaped, like gradients */
    ICCL_SHAPE_BITS,   /* random bits, which nothing compresses */
    ICCL_SHAPE_ZEROS,
    ICCL_SHAPES
};

extern const char *const iccl_shape_names[ICCL_SHAPES];

/* As iccl_pattern_write, for any shape but the first. It never repeats. */
void iccl_shape_write(enum iccl_shape shape, infinicclDataType_t type, int rank, size_t first,
                      size_t count, void *out);

#endif
