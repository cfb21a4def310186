#include "devices/cpu/codecs/frame.h"

#include <string.h>

#define CHAINS 4

/* One to one in either argument, so damage to a single word always shows. */
static uint64_t mix(uint64_t sum, uint64_t word)
{
    sum = (sum ^ word) * 0x9e3779b97f4a7c15;
    return sum ^ sum >> 29;
}

static inline void absorb(uint64_t sums[CHAINS], const char *words)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < CHAINS; i++) {
        uint64_t word;
        memcpy(&word, words + i * sizeof word, sizeof word);
        sums[i] = mix(sums[i], word);
    }
}

uint64_t iccl_frame_checksum(enum iccl_codec_id id, infinicclDataType_t type, size_t count,
                             const void *code, size_t bytes)
{
    uint64_t sums[CHAINS] = {mix(1, id), mix(2, type), mix(3, count), mix(4, bytes)};
    const char *at = code;
    for (; bytes >= sizeof sums; bytes -= sizeof sums, at += sizeof sums)
        absorb(sums, at);
    char rest[sizeof sums] = {0};
    memcpy(rest, at, bytes);
    absorb(sums, rest);
    return mix(mix(mix(sums[0], sums[1]), sums[2]), sums[3]);
}
