/*
 * The autocorrelation of the slopes' signs, from a sample, is cheap enough to take at every lag.
 * The lags where it is highest are then tried as strides. The best may be a row or a plane, so
 * its multiples and its divisors are tried as the other.
 */
#include "devices/cpu/codecs/stride.h"

#include <string.h>

#include "common/util/macros.h"

#define BATCHES 2
#define SAMPLES 127 /* in a batch, whose sums fit a byte */
#define LAGS 64     /* that are summed together */
#define CANDIDATES 12
#define TRIED_CHUNKS 6
#define MOST_ROWS 512 /* in a plane */

typedef int8_t bytes __attribute__((vector_size(16), aligned(1), may_alias));

/* Of the slopes from `from` on, a sample of those that are not level. Returns how many. */
static size_t pick(const int8_t *signs, size_t from, size_t count, uint64_t *phase,
                   size_t picked[SAMPLES])
{
    size_t found = 0;
    for (int tries = 0; tries < 8 * SAMPLES && found < SAMPLES; tries++) {
        /* Steps by the golden ratio, which falls in with no row length. */
        *phase += 0x9e3779b97f4a7c15;
        picked[found] = from + ((*phase >> 32) * (count - from) >> 32);
        found += signs[picked[found]] != 0;
    }
    return found;
}

static void correlate(const int8_t *signs, const size_t *picked, size_t samples, size_t lags,
                      int16_t *scores)
{
    for (size_t first = 0; first < lags; first += LAGS) {
        bytes sums[LAGS / sizeof(bytes)] = {0};
        for (size_t i = 0; i < samples; i++) {
            const bytes *earlier = (const bytes *)(signs + picked[i] - lags + first);
            const bytes sign = (bytes){0} + signs[picked[i]];
#pragma GCC unroll 4
            for (size_t part = 0; part < ICCL_LENGTH(sums); part++)
                sums[part] -= earlier[part] == sign;
        }
        for (size_t i = 0; i < LAGS; i++)
            scores[first + i] += sums[i / sizeof(bytes)][i % sizeof(bytes)];
    }
}

/* The indices of the highest scores. There are at least CANDIDATES. */
static void rank(const int16_t *scores, size_t count, size_t best[CANDIDATES])
{
    for (size_t i = 0; i < count; i++) {
        size_t place = iccl_min(i, CANDIDATES);
        if (place == CANDIDATES && scores[i] < scores[best[--place]])
            continue;
        for (; place && scores[i] >= scores[best[place - 1]]; place--)
            best[place] = best[place - 1];
        best[place] = i;
    }
}

struct stride_search {
    const struct iccl_codec_loops *loops;
    const uint32_t *points;
    size_t count;
};

/* Of the best predictor, from number `from` on. */
static uint32_t cost_at(const struct stride_search *search, size_t first, size_t count,
                        struct iccl_strides strides, size_t from)
{
    uint32_t costs[ICCL_PREDICTORS], least = UINT32_MAX;
    search->loops->estimate(search->points + first, count, strides, costs);
    for (size_t i = from; i < ICCL_PREDICTORS; i++)
        least = iccl_min(least, costs[i]);
    return least;
}

/* Over chunks from all parts of the block, so a long stride pays for the points with none above. */
static uint64_t cost_with(const struct stride_search *search, struct iccl_strides strides)
{
    uint64_t total = 0;
    for (size_t i = 0; i < TRIED_CHUNKS; i++) {
        size_t first = (search->count - ICCL_CHUNK) * (2 * i + 1) / (2 * (size_t)TRIED_CHUNKS);
        total += cost_at(search, first, ICCL_CHUNK, iccl_strides_within(strides, first), 0);
    }
    return total;
}

/* A block that has no use for any stride is no reason to forget the known one. */
static struct iccl_strides best_of(const struct stride_search *search, struct iccl_strides known,
                                   const struct iccl_strides *others, size_t count)
{
    uint64_t least = cost_with(search, known);
    least -= least / 64;
    for (size_t i = 0; i < count; i++) {
        uint64_t cost = cost_with(search, others[i]);
        if (cost < least) {
            least = cost;
            known = others[i];
        }
    }
    return known;
}

static size_t find_stride(const struct stride_search *search, size_t known,
                          struct iccl_stride_scratch *scratch)
{
    const size_t seen = iccl_min(search->count, sizeof scratch->signs);
    const size_t lags = iccl_min(seen / 2 / LAGS * LAGS, ICCL_ROW_MOST);
    const uint32_t *middle = search->points + (search->count - seen) / 2;
    for (size_t i = 0; i < seen; i++) {
        int32_t slope = (int32_t)(middle[i] - (middle - 1)[i]);
        scratch->signs[i] = (int8_t)((slope > 0) - (slope < 0));
    }
    memset(scratch->scores, 0, lags * sizeof *scratch->scores);
    uint64_t phase = 0;
    for (int batch = 0; batch < BATCHES; batch++) {
        size_t picked[SAMPLES], samples = pick(scratch->signs, lags, seen, &phase, picked);
        correlate(scratch->signs, picked, samples, lags, scratch->scores);
    }
    size_t best[CANDIDATES];
    struct iccl_strides others[CANDIDATES];
    rank(scratch->scores, lags - ICCL_STRIDE_LEAST + 1, best);
    for (size_t i = 0; i < CANDIDATES; i++)
        others[i] = (struct iccl_strides){lags - best[i], 0};
    return best_of(search, (struct iccl_strides){known, 0}, others, CANDIDATES).row;
}

/* The pair with `stride` that does best on the roughest of some pieces in the block's later half.
 */
static struct iccl_strides pair_with(const struct stride_search *search, size_t stride)
{
    const size_t piece = ICCL_CHUNK / 2, half = search->count / 2;
    size_t first = half;
    uint32_t most = 0, least = UINT32_MAX;
    for (size_t i = 0; i < TRIED_CHUNKS; i++) {
        size_t at = half + (half - piece) * i / TRIED_CHUNKS;
        uint32_t cost = cost_at(search, at, piece, (struct iccl_strides){0}, 0);
        first = cost > most ? at : first;
        most = iccl_max(most, cost);
    }
    struct iccl_strides best = {stride, 0};
    for (size_t rows = 2; rows <= MOST_ROWS; rows++) {
        const struct iccl_strides pairs[] = {{stride, rows * stride}, {stride / rows, stride}};
        for (const struct iccl_strides *pair = pairs; pair < pairs + ICCL_LENGTH(pairs); pair++) {
            if (pair->row < ICCL_STRIDE_LEAST || pair->row * rows != pair->plane ||
                pair->row + pair->plane > iccl_min(half, UINT16_MAX))
                continue;
            uint32_t cost = cost_at(search, first, piece, *pair, ICCL_PREDICTORS - ICCL_ORDERS);
            best = cost < least ? *pair : best;
            least = iccl_min(least, cost);
        }
    }
    return best;
}

struct iccl_strides iccl_strides_find(const struct iccl_codec_loops *loops, const uint32_t *points,
                                      size_t count, struct iccl_strides known,
                                      struct iccl_stride_scratch *scratch)
{
    const struct stride_search search = {loops, points, count};
    const size_t stride = find_stride(&search, known.row, scratch);
    if (!stride)
        return known;
    const struct iccl_strides others[] = {{stride, 0}, pair_with(&search, stride)};
    return best_of(&search, known, others, ICCL_LENGTH(others));
}
