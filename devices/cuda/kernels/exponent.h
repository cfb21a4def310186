/* The code of devices/cpu/codecs/exponent.c, with a thread for each group. */
#ifndef ICCL_CUDA_KERNELS_EXPONENT_H
#define ICCL_CUDA_KERNELS_EXPONENT_H

#include "devices/cuda/kernels/elements.h"

DEVICE unsigned exponent_at(const struct block_frame *frame, unsigned i)
{
    return (uint8_t)(get_value(frame, i) >> iccl_exponent_shift(frame->size));
}

DEVICE unsigned group_end(const struct block_frame *frame, unsigned group)
{
    return (unsigned)iccl_min((size_t)(group + 1) * GROUP, frame->count);
}

/* The code's words from `offset` on, which is a multiple of 4. */
DEVICE uint32_t *words_at(const struct block_frame *frame, size_t offset)
{
    return frame->shared->frame.narrow + (ICCL_FRAME_HEAD + offset) / 4;
}

/* Leaves the bits of the quotients for each Rice parameter in `points`, and then the exponents. */
DEVICE void rank_exponents(const struct block_frame *frame)
{
    struct block_memory *shared = frame->shared;
    const uint32_t *tally = shared->tally;
    EACH_THREAD (t) {
        shared->points[t] = 0;
        SPREAD (exponent, t, ICCL_EXPONENTS)
            shared->tally[exponent] = 0;
    }
    EACH_THREAD (t)
        SPREAD (i, t, frame->count)
            ATOMIC_ADD(&shared->tally[exponent_at(frame, i)], 1);
    EACH_THREAD (t) {
        SPREAD (exponent, t, ICCL_EXPONENTS) {
            const uint32_t times = tally[exponent];
            if (!times)
                continue;
            unsigned rank = 0;
            ROLLED_FOR (unsigned other = 0; other < ICCL_EXPONENTS; other++)
                rank += tally[other] + (other < exponent) > times;
            shared->rank_of[exponent] = (uint8_t)rank;
            ROLLED_FOR (unsigned rice = 0; rice <= ICCL_RICE_MAX; rice++)
                ATOMIC_ADD(&shared->points[rice], times * (1 + (rank >> rice)));
            ATOMIC_ADD(&shared->points[ICCL_RICE_MAX + 1], 1);
        }
    }
}

DEVICE void write_ranks(const struct block_frame *frame, struct iccl_exponent_layout layout,
                        unsigned rice, unsigned group)
{
    struct field_writer out = {code_of(frame) + layout.remainders + group * rice * 4, 0, 0};
    uint32_t *quotients = words_at(frame, layout.quotients);
    uint32_t bit = sum_before(frame->shared->sizes, group), word = 0;
    ROLLED_FOR (unsigned i = group * GROUP; i < (group + 1) * GROUP; i++) {
        const unsigned rank = i < frame->count ? frame->shared->rank_of[exponent_at(frame, i)] : 0;
        write_field(&out, rank, rice);
        if (i >= frame->count)
            continue;
        const uint32_t one = bit + (rank >> rice);
        if (word && one / 32 != (bit - 1) / 32) {
            ATOMIC_OR(&quotients[(bit - 1) / 32], word);
            word = 0;
        }
        word |= 1U << one % 32;
        bit = one + 1;
    }
    ATOMIC_OR(&quotients[(bit - 1) / 32], word);
}

DEVICE unsigned encode_exponents(const struct block_frame *frame)
{
    struct block_memory *shared = frame->shared;
    rank_exponents(frame);
    unsigned rice = 0;
    ROLLED_FOR (unsigned other = 1; other <= ICCL_RICE_MAX; other++)
        if (shared->points[other] + other * frame->count <
            shared->points[rice] + rice * frame->count)
            rice = other;
    const unsigned exponents = shared->points[ICCL_RICE_MAX + 1];
    const unsigned words = (shared->points[rice] + 31) / 32, rest_size = frame->size - 1;
    const struct iccl_exponent_layout layout =
        iccl_exponent_lay(frame->count, frame->size, exponents, rice, words);
    if (!code_fits(frame, layout.end))
        return 0;
    EACH_THREAD (t) {
        uint32_t bits = 0;
        ROLLED_FOR (unsigned i = t * GROUP; i < group_end(frame, t); i++)
            bits += 1 + (shared->rank_of[exponent_at(frame, i)] >> rice);
        shared->sizes[t] = bits;
    }
    EACH_THREAD (t) {
        uint8_t *code = code_of(frame);
        if (!t)
            write_bytes(code, words | (uint64_t)rice << 32 | (uint64_t)(exponents - 1) << 40,
                        ICCL_EXPONENT_HEAD);
        SPREAD (exponent, t, ICCL_EXPONENTS)
            if (shared->tally[exponent])
                code[ICCL_EXPONENT_HEAD + shared->rank_of[exponent]] = (uint8_t)exponent;
        if (t < groups_of(frame))
            write_ranks(frame, layout, rice, t);
        SPREAD (i, t, frame->count)
            write_bytes(code + layout.rest + i * rest_size,
                        iccl_exponent_strip(get_value(frame, i), iccl_exponent_shift(frame->size)),
                        rest_size);
    }
    return (unsigned)layout.end;
}

/* Reads the quotients. `word` is word `index` without the ones that have been read. */
struct unary_reader {
    const uint32_t *words;
    unsigned index, after_one;
    uint32_t word;
};

DEVICE unsigned read_quotient(struct unary_reader *in)
{
    while (!in->word)
        in->word = in->words[++in->index];
    const unsigned one = 32 * in->index + lowest_one(in->word), quotient = one - in->after_one;
    in->word &= in->word - 1;
    in->after_one = one + 1;
    return quotient;
}

/* `sizes` has the ones of each `share` words. The group's begin after `GROUP * group` of them. */
DEVICE void read_group(const struct block_frame *frame, struct iccl_exponent_layout layout,
                       unsigned share, unsigned group)
{
    const uint8_t *code = code_of(frame);
    const unsigned rice = code[4], exponents = code[5] + 1U, rest_size = frame->size - 1;
    unsigned skip = group * GROUP, part = 0;
    ROLLED_FOR (; frame->shared->sizes[part] < skip; part++)
        skip -= frame->shared->sizes[part];
    struct unary_reader in = {words_at(frame, layout.quotients), part * share, 0, 0};
    ROLLED_FOR (in.word = in.words[in.index]; count_ones(in.word) < skip;
                in.word = in.words[++in.index])
        skip -= count_ones(in.word);
    ROLLED_FOR (; skip; skip--)
        read_quotient(&in);
    ROLLED_FOR (unsigned i = group * GROUP; i < group_end(frame, group); i++) {
        const unsigned rank =
            read_quotient(&in) << rice | (rice ? read_field(code + layout.remainders, i, rice) : 0);
        if (rank >= exponents)
            ATOMIC_OR(&frame->shared->failed, 1);
        else
            deliver(frame, i,
                    iccl_exponent_insert(read_bytes(code + layout.rest + i * rest_size, rest_size),
                                         code[ICCL_EXPONENT_HEAD + rank],
                                         iccl_exponent_shift(frame->size)));
    }
}

DEVICE bool decode_exponents(const struct block_frame *frame, unsigned bytes)
{
    struct block_memory *shared = frame->shared;
    const uint8_t *code = code_of(frame);
    if (bytes < ICCL_EXPONENT_HEAD || code[4] > ICCL_RICE_MAX)
        return false;
    const unsigned words = (unsigned)read_bytes(code, 4), share = (words + THREADS - 1) / THREADS;
    const struct iccl_exponent_layout layout =
        iccl_exponent_lay(frame->count, frame->size, code[5] + 1U, code[4], words);
    if (layout.end != bytes)
        return false;
    EACH_THREAD (t) {
        uint32_t ones = 0;
        ROLLED_FOR (unsigned i = t * share; i < (t + 1) * share && i < words; i++)
            ones += count_ones(words_at(frame, layout.quotients)[i]);
        shared->sizes[t] = ones;
        if (!t)
            shared->failed = 0;
    }
    if (sum_before(shared->sizes, THREADS) != frame->count)
        return false;
    EACH_THREAD (t)
        if (t < groups_of(frame))
            read_group(frame, layout, share, t);
    return !shared->failed;
}

#endif
