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

#ifdef __SSE2__
#include <emmintrin.h>

void iccl_stream_copy(void *to, const void *from, size_t bytes)
{
    char *out = to;
    const char *in = from;
    size_t done = iccl_min(-(uintptr_t)out % 64, bytes);
    memcpy(out, in, done);
    for (; done + 64 <= bytes; done += 64)
        for (size_t i = done; i < done + 64; i += 16)
            _mm_stream_si128((__m128i *)(out + i), _mm_loadu_si128((const __m128i *)(in + i)));
    memcpy(out + done, in + done, bytes - done);
    _mm_sfence();
}
#else
void iccl_stream_copy(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}
#endif
