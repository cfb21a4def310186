/* The inner loops of our own codecs, for each instruction set. All sets give the same bits. */
#ifndef ICCL_CODECS_LOOPS_H
#define ICCL_CODECS_LOOPS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "devices/cpu/codecs/format.h"

#define ICCL_CHUNK (ICCL_CHUNK_GROUPS * ICCL_GROUP)
#define ICCL_PACK_SLACK 8 /* bytes past a packed group that are written and read */

/* The distances to a point's neighbours in an array's other dimensions; 0 for none. */
struct iccl_strides {
    size_t row, plane;
};

/* A residual is the difference of that order along the data, differenced once for each stride. */
struct iccl_predictor {
    unsigned order;
    struct iccl_strides strides;
};

#define ICCL_ORDERS 3
#define ICCL_PREDICTORS 12 /* the orders: alone, with the row, with the plane, and with both */

/* Counts are multiples of ICCL_GROUP. Of each pair, [0] is for Float32 and [1] for Float64. */
struct iccl_codec_loops {
    const char *name;

    /* Lowers ends[0] and raises ends[1] to take in the values below ICCL_FLOATS_HUGE. */
    void (*extend[2])(const char *from, size_t count, double ends[2]);

    /* The nearest grid points. A miss is negative where the point will not do; returns if any. */
    bool (*quantise[2])(const struct iccl_grid *grid, const char *from, size_t count,
                        uint32_t *points, int32_t *misses);
    void (*restore[2])(double step, const uint32_t *points, size_t count, char *to);
    /* For each group, a mask of its negative misses. */
    void (*mask)(const int32_t *misses, size_t count, uint32_t *masks);
    /* Whether the elements of a group that `mask` names all have the bits of `value`. */
    bool (*are_all[2])(const char *group, uint32_t mask, const char *value);
    /* Sets those elements from another group, or if `alike` to the one value at `from`. */
    void (*merge[2])(char *group, uint32_t mask, const char *from, bool alike);

    /* Differences, from points[-1] on. A group of width w takes 4w bytes; returns their sum. */
    size_t (*pack)(const uint32_t *points, size_t count, uint8_t *widths, uint8_t *code);
    void (*unpack)(const uint8_t *widths, const uint8_t *code, size_t count, uint32_t *points);

    /* The residuals of a sample, added up for each predictor; UINT32_MAX if it lacks a stride.
     * These three read back as far as both strides and two more points. */
    void (*estimate)(const uint32_t *points, size_t count, struct iccl_strides strides,
                     uint32_t costs[ICCL_PREDICTORS]);
    /* Residuals with the sign in the lowest bit. A group's width is 0 for zeros, or else k + 1. */
    void (*predict)(const uint32_t *points, size_t count, struct iccl_predictor predictor,
                    uint32_t *values, uint8_t *widths);
    /* From signed residuals to points, in place. */
    void (*unpredict)(struct iccl_predictor predictor, size_t count, uint32_t *points);
    /* A Rice code, in two streams. Widths may have been raised. Returns the bytes in `unary`. */
    size_t (*split)(const uint32_t *values, const uint8_t *widths, size_t count, uint8_t *low,
                    uint8_t *unary);
    /* To signed residuals. `ends`, from [-1] on, has the bits at which the unary numbers end. */
    void (*join)(const uint8_t *widths, const uint8_t *low, const uint8_t *ends, size_t count,
                 uint32_t *to);

    /* A tile of Float32 to 4 or 8 bits each. False if a value is not below `huge`, or too tiny. */
    bool (*encode_tile)(const char *from, float huge, int bits, uint8_t *code);
    void (*decode_tile)(const uint8_t *code, int bits, char *to);
};

extern const struct iccl_codec_loops iccl_codec_loops_avx2, iccl_codec_loops_portable;

/* An infinicclCodec's `open`: the fastest set that this CPU can run. */
infinicclResult_t iccl_codec_loops_open(const char *argument, void **state, double *bound);

#endif
