/* Kernels for any CPU. The compiler maps 16-byte vectors to NEON, SSE2, VSX or plain words. */
#define WIDTH 16
#define TARGET
#include "devices/cpu/kernels/short.h"

#ifdef __aarch64__
#include <arm_neon.h>

INLINE f32 widen_f16(half_u16 half)
{
    return (f32)vcvt_f32_f16((float16x4_t)half);
}

INLINE half_u16 narrow_f16(f32 value)
{
    return (half_u16)vcvt_f16_f32((float32x4_t)value);
}

INLINE bool any_nan(f32 a, f32 b)
{
    return __builtin_isnan(vmaxvq_f32(vmaxq_f32((float32x4_t)a, (float32x4_t)b)));
}
#else
#define REBIAS ((127U - 15U) << 23)

INLINE f32 widen_f16(half_u16 half)
{
    u32 bits = __builtin_convertvector(half, u32);
    i32 size = (i32)(bits & 0x7fff);
    u32 normal = ((u32)size << 13) + REBIAS + ((u32)(size >= 0x7c00) & REBIAS);
    u32 denormal = (u32)(__builtin_convertvector(size, f32) * 0x1p-24F);
    return (f32)(SELECT(u32, size < 0x400, denormal, normal) | (bits & 0x8000) << 16);
}

INLINE half_u16 narrow_f16(f32 value)
{
    u32 size = (u32)value & 0x7fffffff;
    u32 half = (size - REBIAS + 0xfff + (size >> 13 & 1)) >> 13;
    /* Floats from 0.5 up are as far apart as Float16 denormals, so the addition does the rounding.
     */
    u32 denormal = (u32)((f32)size + 0.5F) & 0x7ff;
    half = SELECT(u32, (f32)size < 0x1p-14F, denormal, half);
    half = SELECT(u32, (i32)half > 0x7c00, 0x7c00, half);
    half |= ((u32)((i32)size > 0x7f800000) & 0x200) | ((u32)value >> 16 & 0x8000);
    return __builtin_convertvector(half, half_u16);
}

INLINE bool any_nan(f32 a, f32 b)
{
    u64 nan = (u64)((a != a) | (b != b)); // NOLINT(misc-redundant-expression)
    return nan[0] | nan[1];
}
#endif

INLINE u32 widen_u16(half_u16 half)
{
    return __builtin_convertvector(half, u32);
}

INLINE half_u16 narrow_u32(u32 value)
{
    return __builtin_convertvector(value, half_u16);
}

INLINE u32 interleave_bf16(f32 even, f32 odd)
{
    return round_bf16(even) >> 16 | (round_bf16(odd) & 0xffff0000);
}

INLINE u16 join_halves(half_u16 first, half_u16 second)
{
    return (u16)(u64){(uint64_t)first, (uint64_t)second};
}

typedef VECTOR(uint8_t, 8) half_u8;
typedef VECTOR(uint32_t, 8) half_u32;

INLINE u16 load_quarter(const void *from)
{
    half_u8 bytes = (half_u8)(half_u32){AT(uint32_t, from)};
    return __builtin_convertvector(bytes, u16);
}

INLINE void store_quarter(void *to, u16 value)
{
    AT(uint32_t, to) = ((half_u32) __builtin_convertvector(value, half_u8))[0];
}

#include "devices/cpu/kernels/template.h"

const struct iccl_kernel_set iccl_kernels_portable = {"portable", KERNEL_TABLE};
