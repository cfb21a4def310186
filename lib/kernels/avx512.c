/* Kernels for x86-64 with AVX-512 F, BW, VL and DQ. */
#include "lib/kernels/sets.h"

#ifdef __x86_64__
#include <immintrin.h>

#define WIDTH 64
#define TARGET __attribute__((target("avx512f,avx512bw,avx512vl,avx512dq")))
#include "lib/kernels/vector.h"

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

#include "lib/kernels/template.h"

const struct iccl_kernel_set iccl_kernels_avx512 = {"avx512", KERNEL_TABLE};
#endif
