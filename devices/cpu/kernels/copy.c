#include "devices/cpu/kernels/copy.h"

#ifdef __x86_64__
#include <immintrin.h>

enum { VECTOR = sizeof(__m256i), STEP = 4 * VECTOR };

/* Each step loads before it stores, or a load would wait for the store with its page offset. */
static __attribute__((target("avx"))) void copy_with_avx(char *to, const char *from, size_t bytes)
{
    size_t done = -(uintptr_t)to % VECTOR;
    memcpy(to, from, VECTOR);
    for (; done + STEP <= bytes; done += STEP) {
        const __m256i *in = (const void *)(from + done);
        __m256i *out = (void *)(to + done);
        const __m256i a = _mm256_loadu_si256(in), b = _mm256_loadu_si256(in + 1),
                      c = _mm256_loadu_si256(in + 2), d = _mm256_loadu_si256(in + 3);
        out[0] = a, out[1] = b, out[2] = c, out[3] = d;
    }
    memcpy(to + done, from + done, bytes - done);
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
