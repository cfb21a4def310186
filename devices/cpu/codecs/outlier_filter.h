/*
 * What zfp and SZ3 need around them. They take only aligned Float32 and Float64, and keep their
 * bound only on finite values that are not far larger than it. The filter takes the others out.
 */
#ifndef ICCL_CODECS_OUTLIER_FILTER_H
#define ICCL_CODECS_OUTLIER_FILTER_H

#include "devices/cpu/codecs/bytes.h"
#include "infiniccl/codec.h"

struct iccl_filtered {
    void *values;
    size_t count;
    bool doubles;
    double bound;
};

/* The first member of a codec's state. */
struct iccl_outlier_filter {
    bool (*encode)(struct iccl_outlier_filter *filter, struct iccl_filtered block,
                   struct iccl_writer *out);
    bool (*decode)(struct iccl_outlier_filter *filter, struct iccl_reader in,
                   struct iccl_filtered block);
    union {
        float singles[INFINICCL_CODEC_BLOCK_BYTES / sizeof(uint16_t)];
        double doubles[INFINICCL_CODEC_BLOCK_BYTES / sizeof(double)];
    };
};

/* For an infinicclCodec. */
size_t iccl_outlier_filter_encode(void *state, infinicclDataType_t type, const void *data,
                                  size_t count, double bound, void *code, size_t room);
infinicclResult_t iccl_outlier_filter_decode(void *state, infinicclDataType_t type,
                                             const void *code, size_t bytes, void *data,
                                             size_t count);

#endif
