/*
 * The arithmetic contract, one element at a time, for tests to compare against. It shares no code
 * and no method with the library: floats go through doubles and libm, integers through 128 bits.
 */
#ifndef ICCL_TESTS_REFERENCE_H
#define ICCL_TESTS_REFERENCE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "infiniccl/infiniccl.h"

/* An element travels as its bits, in the low end of a uint64_t. */
struct reference_type {
    const char *name;
    size_t size;
    bool is_signed;
    int mantissa;      /* stored bits; 0 for integers */
    double saturation; /* the 8-bit floats' largest value; 0 for other types */
};

extern const struct reference_type reference_types[infinicclFloat8e5m2 + 1];
extern const char *const reference_op_names[infinicclBitXor + 1];

/* Every type, by an index that has no gap. */
enum { REFERENCE_TYPES = infinicclNumTypes + 2 };

static inline infinicclDataType_t reference_type_at(uint64_t index)
{
    return index < infinicclNumTypes ? index : index - infinicclNumTypes + infinicclFloat8e4m3;
}

/* Every op. A type takes the first reference_op_count of them. */
extern const infinicclRedOp_t reference_ops[];
int reference_op_count(infinicclDataType_t type);

uint64_t reference_load(infinicclDataType_t type, const void *array, size_t index);
void reference_store(infinicclDataType_t type, void *array, size_t index, uint64_t bits);

/*
 * Floats round to nearest even, and any NaN becomes the positive quiet one. The 8-bit floats
 * saturate, and their NaN is 0x7f. Integers wrap.
 */
uint64_t reference_encode(infinicclDataType_t type, double value);
double reference_decode(infinicclDataType_t type, uint64_t bits);

/* values[0] op values[1] op ..., left to right. Avg divides by `ranks`. */
uint64_t reference_reduce(infinicclDataType_t type, infinicclRedOp_t op, const uint64_t *values,
                          int count, int ranks);

/* SplitMix64: the next number of the sequence that `state` is in. */
static inline uint64_t reference_random(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

#endif
