/*
 * A predictor is a difference of order 0, 1 or 2 along the data, and of order 0 or 1 across rows
 * and across planes. Order 1 in each is the Lorenzo predictor. Each group has its own Rice
 * parameter k: the low k bits of its residuals are packed, and the rest is unary. The two go to
 * separate streams, so that neither direction takes one symbol at a time.
 *
 *   chunk    the order; the least width; the row and the plane, or 0; the length of the unary part;
 * a nibble for each group; the low bits; the unary part nibble   0 for a group of zeros; otherwise
 * its width, k + 1, counted from the least as 1
 */
#include "devices/cpu/codecs/rice.h"

#include <endian.h>
#include <stdlib.h>

#include "common/util/macros.h"
#include "devices/cpu/codecs/stride.h"
#include "infiniccl/codec.h"

#define GROUPS ICCL_CHUNK_GROUPS
#define LEAD 16
#define MOST_POINTS (INFINICCL_CODEC_BLOCK_BYTES / sizeof(uint16_t))
#define NIBBLE_WIDTHS 15
#define MOST_UNARY_BYTES (3 * ICCL_CHUNK / 8) /* by the choice of k */
#define SEARCH_PERIOD 61 /* blocks, and a prime; a search costs about as much as two */

struct chunk_head {
    uint8_t order, least_width;
    uint16_t row, plane, unary_bytes;
};

struct iccl_rice {
    const struct iccl_codec_loops *loops;
    struct iccl_strides strides;
    size_t blocks;
    uint64_t ones[256]; /* where the set bits of a byte are, one in each byte */
    uint8_t one_counts[256];
    _Alignas(64) uint32_t lead_and_points[LEAD + MOST_POINTS];
    struct iccl_stride_scratch scratch;
};

struct iccl_rice *iccl_rice_make(const struct iccl_codec_loops *loops)
{
    struct iccl_rice *rice = aligned_alloc(_Alignof(struct iccl_rice), sizeof *rice);
    if (!rice)
        return NULL;
    /* The rest costs no memory until it is used. */
    memset(rice, 0, offsetof(struct iccl_rice, lead_and_points[LEAD]));
    rice->loops = loops;
    for (unsigned byte = 0; byte < 256; byte++)
        for (unsigned rest = byte; rest; rest &= rest - 1)
            rice->ones[byte] |= (uint64_t)__builtin_ctz(rest) << 8 * rice->one_counts[byte]++;
    return rice;
}

const struct iccl_codec_loops *iccl_rice_loops(const struct iccl_rice *rice)
{
    return rice->loops;
}

uint32_t *iccl_rice_points(struct iccl_rice *rice)
{
    return rice->lead_and_points + LEAD;
}

void iccl_rice_learn(struct iccl_rice *rice, size_t count)
{
    if (count < ICCL_STRIDE_LEAST_POINTS)
        return;
    size_t block = rice->blocks++;
    if (block % SEARCH_PERIOD == 0 || (block < SEARCH_PERIOD && !(block & (block - 1))))
        rice->strides = iccl_strides_find(rice->loops, iccl_rice_points(rice), count, rice->strides,
                                          &rice->scratch);
}

static struct iccl_predictor choose(struct iccl_rice *rice, size_t first, size_t count)
{
    const struct iccl_strides strides = iccl_strides_within(rice->strides, first);
    uint32_t costs[ICCL_PREDICTORS];
    unsigned best = 0;
    rice->loops->estimate(iccl_rice_points(rice) + first, count, strides, costs);
    for (unsigned i = 1; i < ICCL_PREDICTORS; i++)
        best = costs[i] < costs[best] ? i : best;
    const unsigned with = best / ICCL_ORDERS;
    return (struct iccl_predictor){best % ICCL_ORDERS,
                                   {with & 1 ? strides.row : 0, with & 2 ? strides.plane : 0}};
}

static size_t low_bytes_of(unsigned width)
{
    return (width - (width != 0)) * ICCL_GROUP / 8;
}

bool iccl_rice_write(struct iccl_rice *rice, size_t first, size_t groups, struct iccl_writer *out)
{
    _Alignas(64) uint32_t values[ICCL_CHUNK];
    uint8_t widths[GROUPS], nibbles[GROUPS / 2] = {0}, widest = NIBBLE_WIDTHS;
    uint8_t low[sizeof values + ICCL_PACK_SLACK], unary[MOST_UNARY_BYTES + ICCL_PACK_SLACK];
    size_t count = groups * ICCL_GROUP, low_bytes = 0;
    struct iccl_predictor predictor = choose(rice, first, count);
    rice->loops->predict(iccl_rice_points(rice) + first, count, predictor, values, widths);
    for (size_t group = 0; group < groups; group++)
        widest = iccl_max(widest, widths[group]);
    struct chunk_head head = {predictor.order, widest - NIBBLE_WIDTHS + 1, predictor.strides.row,
                              predictor.strides.plane, 0};
    for (size_t group = 0; group < groups; group++) {
        if (!widths[group])
            continue;
        widths[group] = iccl_max(widths[group], head.least_width);
        nibbles[group / 2] |= (widths[group] - head.least_width + 1) << group % 2 * 4;
        low_bytes += low_bytes_of(widths[group]);
    }
    head.unary_bytes = rice->loops->split(values, widths, count, low, unary);
    return iccl_write(out, &head, sizeof head) && iccl_write(out, nibbles, (groups + 1) / 2) &&
           iccl_write(out, low, low_bytes) && iccl_write(out, unary, head.unary_bytes);
}

/* Lists where the set bits are, modulo 256, and returns how many. It writes 8 bytes for each one.
 */
static size_t find_ones(const struct iccl_rice *rice, const uint8_t *unary, size_t bytes,
                        uint8_t *ends)
{
    size_t count = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < bytes; i++) {
        uint8_t byte = unary[i];
        uint64_t places = htole64(rice->ones[byte] | i % 32 * 0x0808080808080808);
        memcpy(ends + count, &places, sizeof places);
        count += rice->one_counts[byte];
    }
    return count;
}

static bool is_sound(const struct chunk_head *head, size_t first)
{
    return head->order < ICCL_ORDERS && head->least_width &&
           head->least_width <= 32 - NIBBLE_WIDTHS + 1 && head->unary_bytes <= MOST_UNARY_BYTES &&
           (!head->row || head->row >= ICCL_STRIDE_LEAST) &&
           (!head->plane || head->plane >= ICCL_STRIDE_LEAST) &&
           (size_t)head->row + head->plane <= first;
}

bool iccl_rice_read(struct iccl_rice *rice, size_t first, size_t groups, struct iccl_reader *in)
{
    struct chunk_head head;
    uint8_t widths[GROUPS], low[ICCL_CHUNK * sizeof(uint32_t) + ICCL_PACK_SLACK];
    _Alignas(64) uint8_t lead_and_ends[64 + 8 * MOST_UNARY_BYTES];
    uint8_t *ends = lead_and_ends + 64;
    if (!iccl_read(in, &head, sizeof head) || !is_sound(&head, first))
        return false;
    const uint8_t *nibbles = iccl_take(in, (groups + 1) / 2);
    size_t low_bytes = 0, symbols = 0;
    for (size_t group = 0; nibbles && group < groups; group++) {
        unsigned nibble = nibbles[group / 2] >> group % 2 * 4 & 15;
        widths[group] = nibble ? head.least_width + nibble - 1 : 0;
        low_bytes += low_bytes_of(widths[group]);
        symbols += nibble ? ICCL_GROUP : 0;
    }
    if (!nibbles || !iccl_read(in, low, low_bytes))
        return false;
    const uint8_t *unary = iccl_take(in, head.unary_bytes);
    if (!unary || find_ones(rice, unary, head.unary_bytes, ends) != symbols)
        return false;
    memset(low + low_bytes, 0, ICCL_PACK_SLACK);
    ends[-1] = UINT8_MAX;
    uint32_t *points = iccl_rice_points(rice) + first;
    rice->loops->join(widths, low, ends, groups * ICCL_GROUP, points);
    rice->loops->unpredict((struct iccl_predictor){head.order, {head.row, head.plane}},
                           groups * ICCL_GROUP, points);
    return true;
}
