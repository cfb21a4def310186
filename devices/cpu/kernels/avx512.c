/* Kernels for x86-64 with AVX-512 F, BW, VL and DQ. */
#include "devices/cpu/kernels/sets.h"

#ifdef __x86_64__
#include <immintrin.h>

#define WIDTH 64
#define TARGET __attribute__((target("avx512f,avx512bw,avx512vl,avx512dq")))
#include "devices/cpu/kernels/vector.h"

INLINE u8 load_short(const char *from, size_t bytes)
{
    return (u8)_mm512_maskz_loadu_epi8(UINT64_MAX >> (WIDTH - bytes), from);
}

INLINE void store_short(char *to, const u8 *value, size_t bytes)
{
    _mm512_mask_storeu_epi8(to, UINT64_MAX >> (WIDTH - bytes), (__m512i)*value);
}

INLINE f32 widen_f16(half_u16 half)
{
    return _mm512_cvtph_ps((__m256i)half);
}

INLINE half_u16 narrow_f16(f32 value)
{
    return (half_u16)_mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT);
}

INLINE bool any_nan(f32 a, f32 b)
{
    return _mm512_cmp_ps_mask(a, b, _CMP_UNORD_Q);
}

INLINE u32 widen_u16(half_u16 half)
{
    return (u32)_mm512_cvtepu16_epi32((__m256i)half);
}

INLINE half_u16 narrow_u32(u32 value)
{
    return (half_u16)_mm512_cvtepi32_epi16((__m512i)value);
}

/* Upper and lower halves meet in one register each, so that all lanes round at once. */
INLINE u32 interleave_bf16(f32 even, f32 odd)
{
    __m512i upper = _mm512_mask_blend_epi16(0xaaaaaaaa, (__m512i)((u32)even >> 16), (__m512i)odd);
    __m512i lower = _mm512_mask_blend_epi16(0xaaaaaaaa, (__m512i)even, (__m512i)((u32)odd << 16));
    __m512i one = _mm512_set1_epi16(1), tie = _mm512_set1_epi16(INT16_MIN);
    __mmask32 up = _mm512_cmpgt_epu16_mask(lower | (upper & one), tie);
    return (u32)_mm512_mask_add_epi16(upper, up, upper, one);
}

INLINE u16 join_halves(half_u16 first, half_u16 second)
{
    return (u16)_mm512_inserti64x4(_mm512_castsi256_si512((__m256i)first), (__m256i)second, 1);
}

INLINE u16 load_quarter(const void *from)
{
    return (u16)_mm512_cvtepu8_epi16(_mm256_castsi128_si256(_mm_loadu_si128(from)));
}

INLINE void store_quarter(void *to, u16 value)
{
    _mm_storeu_si128(to, _mm256_cvtepi16_epi8((__m256i)first_half(value)));
}

#include "devices/cpu/kernels/template.h"

const struct iccl_kernel_set iccl_kernels_avx512 = {"avx512", KERNEL_TABLE};
#endif
