/*
 * How the kernels are written, in what C and CUDA have in common, so that tests can run them on a
 * CPU. The threads of a block work in phases, and keep nothing in registers from one to the next.
 * Between phases they all do the same, and may read shared memory but not write it.
 *
 * The including file defines:
 *
 *   DEVICE                  the qualifiers of a function
 *   EACH_THREAD (t)         runs the next statement as a phase, with a barrier on both sides
 *   ROLLED_FOR, UNROLLED_FOR  loops
 *   ATOMIC_ADD, ATOMIC_OR   on a uint32_t in shared memory
 *   REACH(pointer, bytes)   the address at which the block uses these bytes of global memory
 *   count_ones, lowest_one, bit_width, bits_of_single, single_of, bits_of_double, double_of
 */
#ifndef ICCL_CUDA_KERNELS_BLOCK_H
#define ICCL_CUDA_KERNELS_BLOCK_H

#include "devices/cuda/kernels/entries.h"

#define THREADS ICCL_BLOCK_THREADS
#define GROUP ((unsigned)ICCL_GROUP)
/* A thread takes every THREADS'th of `count` things, so that a warp takes neighbours. */
#define SPREAD(i, t, count) for (unsigned i = (t); i < (count); i += THREADS)

/* A frame's elements, or their accumulators, have a gap after each group, against bank conflicts.
 */
#define VALUE_WORDS (ICCL_FRAME_BYTES_MAX / 4 / ICCL_GROUP * (ICCL_GROUP + 1))

struct block_memory {
    union {
        uint32_t narrow[VALUE_WORDS];
        uint64_t wide[VALUE_WORDS / 2];
    } values;
    /* With room for the checksum's last round. */
    union {
        uint64_t wide[ICCL_FRAME_BYTES_MAX / 8 + ICCL_FRAME_CHAINS];
        uint32_t narrow[ICCL_FRAME_BYTES_MAX / 4];
        uint8_t bytes[ICCL_FRAME_BYTES_MAX];
    } frame;
    uint64_t sums[ICCL_FRAME_CHAINS];
    uint32_t offset, failed;
    /* One for each thread, as a codec sees fit. */
    uint32_t masks[THREADS], points[THREADS], sizes[THREADS], starts[THREADS], escapes[THREADS];
    uint32_t tally[ICCL_EXPONENTS];
    uint8_t rank_of[ICCL_EXPONENTS];
};

/* What a block works on. */
struct block_frame {
    struct block_memory *shared;
    infinicclDataType_t type;
    unsigned size, count; /* of an element; of the elements */
    /* In decoding: whether elements go to accumulators, and whether they are the first to. */
    bool reduces, is_first;
    infinicclRedOp_t op;
};

DEVICE uint64_t get_value(const struct block_frame *frame, unsigned i)
{
    i += i / GROUP;
    return frame->size == 8 ? frame->shared->values.wide[i] : frame->shared->values.narrow[i];
}

DEVICE void set_value(const struct block_frame *frame, unsigned i, uint64_t bits)
{
    i += i / GROUP;
    if (frame->size == 8)
        frame->shared->values.wide[i] = bits;
    else
        frame->shared->values.narrow[i] = (uint32_t)bits;
}

DEVICE unsigned groups_of(const struct block_frame *frame)
{
    return (frame->count + GROUP - 1) / GROUP;
}

/* A code follows its frame's head, and has to be this short to be worth it. */
DEVICE uint8_t *code_of(const struct block_frame *frame)
{
    return frame->shared->frame.bytes + ICCL_FRAME_HEAD;
}

DEVICE bool code_fits(const struct block_frame *frame, size_t bytes)
{
    return ICCL_FRAME_HEAD + bytes < (size_t)frame->count * frame->size;
}

/* Least significant first, at any address. */
DEVICE uint64_t read_bytes(const uint8_t *from, unsigned bytes)
{
    uint64_t value = 0;
    for (unsigned i = 0; i < bytes; i++)
        value |= (uint64_t)from[i] << 8 * i;
    return value;
}

DEVICE void write_bytes(uint8_t *to, uint64_t value, unsigned bytes)
{
    for (unsigned i = 0; i < bytes; i++)
        to[i] = (uint8_t)(value >> 8 * i);
}

/* Field `index` of 1 to 8 bits each. It reads one byte more. */
DEVICE unsigned read_field(const uint8_t *fields, unsigned index, unsigned bits)
{
    const unsigned bit = index * bits;
    return (unsigned)read_bytes(fields + bit / 8, 2) >> bit % 8 & ((1U << bits) - 1);
}

struct field_writer {
    uint8_t *at;
    unsigned held, count;
};

DEVICE void write_field(struct field_writer *out, unsigned value, unsigned bits)
{
    out->held |= (value & ((1U << bits) - 1)) << out->count;
    if ((out->count += bits) < 8)
        return;
    *out->at++ = (uint8_t)out->held;
    out->held >>= 8;
    out->count -= 8;
}

DEVICE uint32_t sum_before(const uint32_t *numbers, unsigned end)
{
    uint32_t sum = 0;
    ROLLED_FOR (unsigned i = 0; i < end; i++)
        sum += numbers[i];
    return sum;
}

#endif
