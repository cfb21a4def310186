/*
 * lossless: the first bytes of all elements, then the second bytes, and so on, each plane through
 * zstd. Exponents and high bytes then lie together, and zstd passes quickly over the noise.
 *
 * Each plane is its length, as 32 bits, and a zstd frame.
 */
#include <stdlib.h>
#include <zstd.h>

#include "common/util/error.h"
#include "common/util/types.h"
#include "devices/cpu/codecs/builtin.h"
#include "devices/cpu/codecs/bytes.h"

#define LEVEL 1
#define RUN 32 /* elements at a time: a fixed count lets the compiler use vectors */

struct lossless {
    ZSTD_CCtx *encoder;
    ZSTD_DCtx *decoder;
    uint8_t planes[INFINICCL_CODEC_BLOCK_BYTES];
};

/* Moves elements to planes, or back. */
static inline __attribute__((always_inline)) void
transpose_as(size_t size, bool back, const uint8_t *from, size_t count, uint8_t *to)
{
    size_t done = 0;
    for (; done + RUN <= count; done += RUN) {
        uint8_t in[RUN * sizeof(uint64_t)], out[sizeof in];
        for (size_t plane = 0; plane < size; plane++)
            memcpy(in + plane * RUN,
                   from + (back ? plane * count + done : done * size + plane * RUN), RUN);
        for (size_t i = 0; i < RUN; i++)
#pragma GCC unroll 8
            for (size_t plane = 0; plane < size; plane++)
                out[back ? i * size + plane : plane * RUN + i] =
                    in[back ? plane * RUN + i : i * size + plane];
        for (size_t plane = 0; plane < size; plane++)
            memcpy(to + (back ? done * size + plane * RUN : plane * count + done),
                   out + plane * RUN, RUN);
    }
    for (; done < count; done++)
        for (size_t plane = 0; plane < size; plane++)
            to[back ? done * size + plane : plane * count + done] =
                from[back ? plane * count + done : done * size + plane];
}

static inline __attribute__((always_inline)) void
transpose(size_t size, bool back, const void *from, size_t count, void *to)
{
    if (size == 1)
        memcpy(to, from, count);
    else if (size == 2)
        transpose_as(2, back, from, count, to);
    else if (size == 4)
        transpose_as(4, back, from, count, to);
    else
        transpose_as(8, back, from, count, to);
}

static void close_lossless(void *state)
{
    struct lossless *lossless = state;
    ZSTD_freeCCtx(lossless->encoder);
    ZSTD_freeDCtx(lossless->decoder);
    free(lossless);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the interface has this type
static infinicclResult_t open_lossless(const char *argument, void **state, double *bound)
{
    (void)argument, (void)bound;
    struct lossless *lossless = *state = malloc(sizeof *lossless);
    if (!lossless)
        return iccl_fail_memory();
    lossless->encoder = ZSTD_createCCtx();
    lossless->decoder = ZSTD_createDCtx();
    if (lossless->encoder && lossless->decoder)
        return infinicclSuccess;
    close_lossless(lossless);
    return iccl_fail_memory();
}

static size_t encode(void *state, infinicclDataType_t type, const void *data, size_t count,
                     double bound, void *code, size_t room)
{
    (void)bound;
    struct lossless *lossless = state;
    size_t size = iccl_type_size(type), used = 0;
    transpose(size, false, data, count, lossless->planes);
    for (size_t plane = 0; plane < size; plane++) {
        char *at = (char *)code + used;
        if ((used += sizeof(uint32_t)) > room)
            return 0;
        size_t bytes = ZSTD_compressCCtx(lossless->encoder, at + sizeof(uint32_t), room - used,
                                         lossless->planes + plane * count, count, LEVEL);
        if (ZSTD_isError(bytes))
            return 0;
        memcpy(at, &(uint32_t){bytes}, sizeof(uint32_t));
        used += bytes;
    }
    return used;
}

static infinicclResult_t decode(void *state, infinicclDataType_t type, const void *code,
                                size_t bytes, void *data, size_t count)
{
    struct lossless *lossless = state;
    struct iccl_reader in = {code, bytes};
    size_t size = iccl_type_size(type);
    for (size_t plane = 0; plane < size; plane++) {
        uint32_t length;
        const uint8_t *frame =
            iccl_read(&in, &length, sizeof length) ? iccl_take(&in, length) : NULL;
        if (!frame || ZSTD_decompressDCtx(lossless->decoder, lossless->planes + plane * count,
                                          count, frame, length) != count)
            return infinicclRemoteError;
    }
    transpose(size, true, lossless->planes, count, data);
    return in.left ? infinicclRemoteError : infinicclSuccess;
}

const infinicclCodec iccl_codec_lossless = {INFINICCL_CODEC_VERSION, false,  open_lossless,
                                            close_lossless,          encode, decode};
