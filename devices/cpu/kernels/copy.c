#include "devices/cpu/kernels/copy.h"

#ifdef __x86_64__
#include <immintrin.h>

enum { VECTOR = sizeof(__m256i), STEP = 4 * VECTOR };

/*
 * Both halves go at once, so that two of the CPU's prefetchers fetch. Each step loads before it
 * stores, or a load would wait for the store with its page offset.
 */
static __attribute__((target("avx"))) void copy_with_avx(char *to, const char *from, size_t bytes)
{
    const size_t head = -(uintptr_t)to % VECTOR, half = (bytes - head) / STEP * (STEP / 2);
    memcpy(to, from, VECTOR);
    for (size_t done = head; done < head + half; done += STEP / 2) {
        const __m256i *in = (const void *)(from + done),
                      *far_in = (const void *)(from + half + done);
        __m256i *out = (void *)(to + done), *far_out = (void *)(to + half + done);
        const __m256i a = _mm256_loadu_si256(in), b = _mm256_loadu_si256(in + 1),
                      c = _mm256_loadu_si256(far_in), d = _mm256_loadu_si256(far_in + 1);
        out[0] = a, out[1] = b, far_out[0] = c, far_out[1] = d;
    }
    memcpy(to + head + 2 * half, from + head + 2 * half, bytes - head - 2 * half);
}
#endif

void iccl_copy_by_vectors(void *to, const void *from, size_t bytes)
{
#ifdef __x86_64__
    if (bytes >= STEP && __builtin_cpu_supports("avx")) {
        copy_with_avx(to, from, bytes);
        return;
    }
#endif
    memcpy(to, from, bytes);
}
