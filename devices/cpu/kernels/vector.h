/*
 * Vector types for one instruction set, in the compiler's generic vector notation. The including
 * file defines WIDTH, the bytes in a register, and TARGET, the attribute that enables the set.
 */
#ifndef ICCL_KERNELS_VECTOR_H
#define ICCL_KERNELS_VECTOR_H

#include <stdbool.h>

#include "devices/cpu/kernels/sets.h"

#define INLINE static inline __attribute__((always_inline)) TARGET
#define VECTOR(element, bytes) element __attribute__((vector_size(bytes)))

typedef VECTOR(int8_t, WIDTH) i8;
typedef VECTOR(int16_t, WIDTH) i16;
typedef VECTOR(int32_t, WIDTH) i32;
typedef VECTOR(int64_t, WIDTH) i64;
typedef VECTOR(uint8_t, WIDTH) u8;
typedef VECTOR(uint16_t, WIDTH) u16;
typedef VECTOR(uint32_t, WIDTH) u32;
typedef VECTOR(uint64_t, WIDTH) u64;
typedef VECTOR(float, WIDTH) f32;
typedef VECTOR(double, WIDTH) f64;
/* As many 16-bit lanes as an f32 has. */
typedef VECTOR(uint16_t, WIDTH / 2) half_u16;

/* The `type` at `address`, whatever its alignment and declared type. */
#define AT(type, address) \
    (((struct __attribute__((packed, may_alias)) { type value; } *)(address))->value)

/* Lanes of `yes` where the comparison `mask` holds, and of `no` elsewhere. */
#define SELECT(type, mask, yes, no) ((no) ^ (((yes) ^ (no)) & (type)(mask)))

union halves {
    u16 whole;
    half_u16 half[2];
};

INLINE half_u16 first_half(u16 whole)
{
    return (union halves){whole}.half[0];
}

INLINE half_u16 second_half(u16 whole)
{
    return (union halves){whole}.half[1];
}

/* Leaves the nearest BFloat16, ties to even, in the upper half. A NaN must be the canonical one. */
INLINE u32 round_bf16(f32 value)
{
    return (u32)value + 0x7fff + ((u32)value >> 16 & 1);
}

#endif
