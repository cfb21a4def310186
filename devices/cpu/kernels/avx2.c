/* Kernels for x86-64 with AVX2 and F16C. */
#include "devices/cpu/kernels/sets.h"

#ifdef __x86_64__
#include <immintrin.h>

#define WIDTH 32
#define TARGET __attribute__((target("avx2,f16c")))
#include "devices/cpu/kernels/short.h"

INLINE f32 widen_f16(half_u16 half)
{
    return _mm256_cvtph_ps((__m128i)half);
}

INLINE half_u16 narrow_f16(f32 value)
{
    return (half_u16)_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT);
}

INLINE bool any_nan(f32 a, f32 b)
{
    return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_UNORD_Q));
}

INLINE u32 widen_u16(half_u16 half)
{
    return (u32)_mm256_cvtepu16_epi32((__m128i)half);
}

INLINE half_u16 narrow_u32(u32 value)
{
    return (half_u16)_mm_packus_epi32(_mm256_castsi256_si128((__m256i)value),
                                      _mm256_extracti128_si256((__m256i)value, 1));
}

/* Upper and lower halves meet in one register each, so that all lanes round at once. */
INLINE u32 interleave_bf16(f32 even, f32 odd)
{
    u16 upper = (u16)_mm256_blend_epi16((__m256i)((u32)even >> 16), (__m256i)odd, 0xaa);
    u16 lower = (u16)_mm256_blend_epi16((__m256i)even, (__m256i)((u32)odd << 16), 0xaa);
    return (u32)(upper - (u16)((i16)((lower | (upper & 1)) ^ 0x8000) > 0));
}

INLINE u16 join_halves(half_u16 first, half_u16 second)
{
    return (u16)_mm256_inserti128_si256(_mm256_castsi128_si256((__m128i)first), (__m128i)second, 1);
}

INLINE u16 load_quarter(const void *from)
{
    return (u16)_mm256_cvtepu8_epi16(_mm_loadl_epi64(from));
}

INLINE void store_quarter(void *to, u16 value)
{
    __m128i first = (__m128i)first_half(value);
    _mm_storel_epi64(to, _mm_packus_epi16(first, first));
}

#include "devices/cpu/kernels/template.h"

const struct iccl_kernel_set iccl_kernels_avx2 = {"avx2", KERNEL_TABLE};
#endif
