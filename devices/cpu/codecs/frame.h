/* A frame is a checksum and then a codec's code. */
#ifndef ICCL_CODECS_FRAME_H
#define ICCL_CODECS_FRAME_H

#include <stdint.h>

#include "common/settings/compress.h"
#include "common/util/macros.h"
#include "infiniccl/data_type.h"

#define ICCL_FRAME_HEAD sizeof(uint64_t)
/* The code's words, filled up with at least one zero byte, go to so many sums in turn. */
#define ICCL_FRAME_CHAINS 4

/* One to one in either argument, so damage to a single word always shows. */
ICCL_HOST_DEVICE uint64_t iccl_frame_mix(uint64_t sum, uint64_t word)
{
    sum = (sum ^ word) * 0x9e3779b97f4a7c15;
    return sum ^ sum >> 29;
}

ICCL_HOST_DEVICE uint64_t iccl_frame_seed(unsigned chain, enum iccl_codec_id id,
                                          infinicclDataType_t type, size_t count, size_t bytes)
{
    return iccl_frame_mix(chain + 1, chain == 0   ? (size_t)id
                                     : chain == 1 ? (size_t)type
                                     : chain == 2 ? count
                                                  : bytes);
}

ICCL_HOST_DEVICE uint64_t iccl_frame_join(const uint64_t sums[ICCL_FRAME_CHAINS])
{
    return iccl_frame_mix(iccl_frame_mix(iccl_frame_mix(sums[0], sums[1]), sums[2]), sums[3]);
}

/* It also covers what both sides must agree on. It finds accidents, and is not cryptographic. */
uint64_t iccl_frame_checksum(enum iccl_codec_id id, infinicclDataType_t type, size_t count,
                             const void *code, size_t bytes);

#endif
