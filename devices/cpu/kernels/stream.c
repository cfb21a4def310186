#include "devices/cpu/kernels/stream.h"

#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "common/util/macros.h"

size_t iccl_stream_threshold(void)
{
    long cache = sysconf(_SC_LEVEL3_CACHE_SIZE);
    /* A large cache is shared by many cores, and a virtual machine may report the whole host's. */
    return cache > 0 ? iccl_min((size_t)cache / 2, 16 * ICCL_MIB) : 16 * ICCL_MIB;
}

#ifdef __x86_64__
#include <immintrin.h>

/* These take whole cache lines of `to`. */
static void stream_with_sse(char *to, const char *from, size_t bytes)
{
    for (size_t i = 0; i < bytes; i += sizeof(__m128i))
        _mm_stream_si128((void *)(to + i), _mm_loadu_si128((const void *)(from + i)));
}

static __attribute__((target("avx"))) void stream_with_avx(char *to, const char *from, size_t bytes)
{
    for (size_t i = 0; i < bytes; i += 2 * sizeof(__m256i)) {
        const __m256i *in = (const void *)(from + i);
        __m256i *out = (void *)(to + i);
        const __m256i a = _mm256_loadu_si256(in), b = _mm256_loadu_si256(in + 1);
        _mm256_stream_si256(out, a);
        _mm256_stream_si256(out + 1, b);
    }
}

void iccl_stream_copy(void *to, const void *from, size_t bytes)
{
    char *out = to;
    const char *in = from;
    const size_t head = iccl_min(-(uintptr_t)out % 64, bytes), body = (bytes - head) / 64 * 64;
    memcpy(out, in, head);
    (__builtin_cpu_supports("avx") ? stream_with_avx : stream_with_sse)(out + head, in + head,
                                                                        body);
    memcpy(out + head + body, in + head + body, bytes - head - body);
    _mm_sfence();
}
#else
void iccl_stream_copy(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}
#endif
