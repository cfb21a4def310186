/* A collective knows no shape, so the strides of an array are found in its data. */
#ifndef ICCL_CODECS_STRIDE_H
#define ICCL_CODECS_STRIDE_H

#include "devices/cpu/codecs/loops.h"

#define ICCL_STRIDE_LEAST ((size_t)16)
#define ICCL_ROW_MOST ((size_t)8192)
#define ICCL_STRIDE_LEAST_POINTS (4 * ICCL_CHUNK)

struct iccl_stride_scratch {
    int8_t signs[4 * ICCL_ROW_MOST];
    int16_t scores[ICCL_ROW_MOST]; /* from the longest lag down */
};

/* Those that a chunk can use with `first` points before it. */
static inline struct iccl_strides iccl_strides_within(struct iccl_strides strides, size_t first)
{
    return (struct iccl_strides){strides.row <= first ? strides.row : 0,
                                 strides.row + strides.plane <= first ? strides.plane : 0};
}

/*
 * The distances at which earlier points predict best: `known` unless others do better. A plane may
 * be a time step. Each fits 16 bits. Two more points must be readable before the first.
 */
struct iccl_strides iccl_strides_find(const struct iccl_codec_loops *loops, const uint32_t *points,
                                      size_t count, struct iccl_strides known,
                                      struct iccl_stride_scratch *scratch);

#endif
