/* The inner loops of our own codecs, for each instruction set. All sets give the same bits. */
#ifndef ICCL_CODECS_LOOPS_H
#define ICCL_CODECS_LOOPS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "devices/cpu/codecs/format.h"

#define ICCL_PACK_SLACK 8 /* bytes past a packed group that are written and read */

/* Counts are multiples of ICCL_GROUP. Of each pair, [0] is for Float32 and [1] for Float64. */
struct iccl_codec_loops {
    const char *name;

    /* The nearest grid points. A miss is negative where the point will not do; returns if any. */
    bool (*quantise[2])(const struct iccl_grid *grid, const char *from, size_t count,
                        uint32_t *points, int32_t *misses);
    void (*restore[2])(double step, const uint32_t *points, size_t count, char *to);

    /* Differences, from points[-1] on. A group of width w takes 4w bytes; returns their sum. */
    size_t (*pack)(const uint32_t *points, size_t count, uint8_t *widths, uint8_t *code);
    void (*unpack)(const uint8_t *widths, const uint8_t *code, size_t count, uint32_t *points);

    /* A tile of Float32 to 4 or 8 bits each. False if a value is not below `huge`, or too tiny. */
    bool (*encode_tile)(const char *from, float huge, int bits, uint8_t *code);
    void (*decode_tile)(const uint8_t *code, int bits, char *to);
};

extern const struct iccl_codec_loops iccl_codec_loops_avx2, iccl_codec_loops_portable;

/* An infinicclCodec's `open`: the fastest set that this CPU can run. */
infinicclResult_t iccl_codec_loops_open(const char *argument, void **state, double *bound);

#endif
