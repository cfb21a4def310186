#include "devices/cpu/codecs/frame.h"

#include <string.h>

#define CHAINS ICCL_FRAME_CHAINS

static inline void absorb(uint64_t sums[CHAINS], const char *words)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < CHAINS; i++) {
        uint64_t word;
        memcpy(&word, words + i * sizeof word, sizeof word);
        sums[i] = iccl_frame_mix(sums[i], word);
    }
}

uint64_t iccl_frame_checksum(enum iccl_codec_id id, infinicclDataType_t type, size_t count,
                             const void *code, size_t bytes)
{
    uint64_t sums[CHAINS];
    for (unsigned i = 0; i < CHAINS; i++)
        sums[i] = iccl_frame_seed(i, id, type, count, bytes);
    const char *at = code;
    for (; bytes >= sizeof sums; bytes -= sizeof sums, at += sizeof sums)
        absorb(sums, at);
    char rest[sizeof sums] = {0};
    memcpy(rest, at, bytes);
    absorb(sums, rest);
    return iccl_frame_join(sums);
}
