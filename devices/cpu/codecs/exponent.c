/*
 * exponent: lossless, for floats. Only the exponents of weights and gradients repeat, so as in
 * DietGPU only they are coded, and the other bits pass as they are. An exponent's rank, by how
 * often it occurs, gets a Rice code. Quotients and remainders lie apart, so that a GPU's threads
 * can each find their own.
 *
 *   code        the words of the quotients, as 32 bits; the Rice parameter; the number of exponents
 *               less one; those, by rank; zeros up to a word; remainders; quotients; the rest
 *   remainders  packed, and filled up to a group
 *   quotients   so many zeros and a one, each
 */
#include <endian.h>

#include "devices/cpu/codecs/builtin.h"
#include "devices/cpu/codecs/bytes.h"
#include "devices/cpu/codecs/format.h"

#define INLINE static inline __attribute__((always_inline))
#define TALLIES 4 /* so that a run of one exponent does not wait for its own counter */

struct ranking {
    unsigned exponents, rice;
    size_t quotient_bits;
    uint8_t rank_of[ICCL_EXPONENTS], by_rank[ICCL_EXPONENTS];
};

struct bit_cursor {
    uint8_t *at;
    uint64_t bits;
    unsigned count;
};

/* In whole words, as one that is put together in memory would stall the processor. */
INLINE uint64_t load(const void *from, size_t bytes)
{
    uint64_t value = 0;
#pragma GCC unroll 4
    for (size_t word = 8; word; word /= 2) {
        const size_t done = bytes & ~(2 * word - 1);
        uint64_t part = 0;
        if (!(bytes & word))
            continue;
        memcpy(&part, (const char *)from + done, word);
        value |= le64toh(part) << 8 * done;
    }
    return value;
}

INLINE void store(void *to, uint64_t value, size_t bytes)
{
    memcpy(to, &(uint64_t){htole64(value)}, bytes);
}

/* Appends `bits` zeros, and sets some of the last 32 of them. */
INLINE void append(struct bit_cursor *out, uint32_t value, unsigned offset, unsigned bits)
{
    for (out->count += offset; out->count >= 32; out->count -= 32, out->at += 4, out->bits >>= 32)
        store(out->at, out->bits, 4);
    out->bits |= (uint64_t)value << out->count;
    out->count += bits;
}

INLINE void flush(struct bit_cursor *out, const uint8_t *end)
{
    for (; out->at < end; out->at += 4, out->bits >>= 32)
        store(out->at, out->bits, 4);
}

static void rank_exponents(const uint32_t *tally, size_t count, struct ranking *ranking)
{
    ranking->exponents = 0;
    for (unsigned exponent = 0; exponent < ICCL_EXPONENTS; exponent++) {
        if (!tally[exponent])
            continue;
        unsigned place = ranking->exponents++;
        for (; place && tally[ranking->by_rank[place - 1]] < tally[exponent]; place--)
            ranking->by_rank[place] = ranking->by_rank[place - 1];
        ranking->by_rank[place] = exponent;
    }
    for (unsigned rice = 0; rice <= ICCL_RICE_MAX; rice++) {
        size_t bits = count;
        for (unsigned rank = 0; rank < ranking->exponents; rank++) {
            ranking->rank_of[ranking->by_rank[rank]] = rank;
            bits += (size_t)tally[ranking->by_rank[rank]] * (rank >> rice);
        }
        if (!rice || bits + rice * count < ranking->quotient_bits + ranking->rice * count) {
            ranking->rice = rice;
            ranking->quotient_bits = bits;
        }
    }
}

INLINE size_t encode_as(size_t size, const char *data, size_t count, uint8_t *code, size_t room)
{
    const unsigned shift = iccl_exponent_shift(size);
    uint32_t tallies[TALLIES][ICCL_EXPONENTS] = {0};
    for (size_t i = 0; i < count; i++)
        tallies[i % TALLIES][(uint8_t)(load(data + i * size, size) >> shift)]++;
    for (size_t i = ICCL_EXPONENTS; i < (size_t)TALLIES * ICCL_EXPONENTS; i++)
        tallies[0][i % ICCL_EXPONENTS] += tallies[i / ICCL_EXPONENTS][i % ICCL_EXPONENTS];
    struct ranking ranking;
    rank_exponents(tallies[0], count, &ranking);
    const unsigned rice = ranking.rice;
    const size_t words = iccl_divide_up(ranking.quotient_bits, 32);
    const struct iccl_exponent_layout layout =
        iccl_exponent_lay(count, size, ranking.exponents, rice, words);
    if (layout.end > room)
        return 0;

    memset(code, 0, layout.remainders);
    store(code, words | (uint64_t)rice << 32 | (uint64_t)(ranking.exponents - 1) << 40,
          ICCL_EXPONENT_HEAD);
    memcpy(code + ICCL_EXPONENT_HEAD, ranking.by_rank, ranking.exponents);
    struct bit_cursor remainders = {code + layout.remainders, 0, 0},
                      quotients = {code + layout.quotients, 0, 0};
    for (size_t i = 0; i < count; i++) {
        const uint64_t element = load(data + i * size, size);
        const unsigned rank = ranking.rank_of[(uint8_t)(element >> shift)];
        if (rice)
            append(&remainders, rank & ((1U << rice) - 1), 0, rice);
        append(&quotients, 1, rank >> rice, 1);
        store(code + layout.rest + i * (size - 1), iccl_exponent_strip(element, shift), size - 1);
    }
    flush(&remainders, code + layout.quotients);
    flush(&quotients, code + layout.rest);
    return layout.end;
}

INLINE bool decode_as(size_t size, const uint8_t *code, size_t bytes, char *data, size_t count)
{
    if (bytes < ICCL_EXPONENT_HEAD || code[4] > ICCL_RICE_MAX)
        return false;
    const unsigned rice = code[4], exponents = code[5] + 1, shift = iccl_exponent_shift(size);
    const struct iccl_exponent_layout layout =
        iccl_exponent_lay(count, size, exponents, rice, load(code, 4));
    if (layout.end != bytes)
        return false;
    size_t i = 0, after_one = 0;
    for (size_t at = layout.quotients; at < layout.rest; at += 4) {
        for (uint32_t word = load(code + at, 4); word; word &= word - 1, i++) {
            if (i == count)
                return false;
            const size_t one = 8 * (at - layout.quotients) + __builtin_ctz(word), bit = i * rice;
            const size_t rank =
                (one - after_one) << rice |
                (load(code + layout.remainders + bit / 8, 2) >> bit % 8 & ((1U << rice) - 1));
            if (rank >= exponents)
                return false;
            after_one = one + 1;
            store(data + i * size,
                  iccl_exponent_insert(load(code + layout.rest + i * (size - 1), size - 1),
                                       code[ICCL_EXPONENT_HEAD + rank], shift),
                  size);
        }
    }
    return i == count;
}

static size_t encode(void *state, infinicclDataType_t type, const void *data, size_t count,
                     double bound, void *code, size_t room)
{
    (void)state, (void)bound;
    return !iccl_type_is_float(type)  ? 0
           : type == infinicclFloat64 ? encode_as(8, data, count, code, room)
           : type == infinicclFloat32 ? encode_as(4, data, count, code, room)
                                      : encode_as(2, data, count, code, room);
}

static infinicclResult_t decode(void *state, infinicclDataType_t type, const void *code,
                                size_t bytes, void *data, size_t count)
{
    (void)state;
    const bool sound = !iccl_type_is_float(type)  ? false
                       : type == infinicclFloat64 ? decode_as(8, code, bytes, data, count)
                       : type == infinicclFloat32 ? decode_as(4, code, bytes, data, count)
                                                  : decode_as(2, code, bytes, data, count);
    return sound ? infinicclSuccess : infinicclRemoteError;
}

const infinicclCodec iccl_codec_exponent = {
    INFINICCL_CODEC_VERSION, false, NULL, NULL, encode, decode};
