/* Avg of 64-bit integers, whose sums need 128 bits. Sums are two's complement for both signs. */
#include <stdbool.h>

#include "devices/cpu/kernels/sets.h"

typedef unsigned __int128 u128;
typedef uint64_t unaligned_u64 __attribute__((aligned(1), may_alias));
typedef u128 unaligned_u128 __attribute__((aligned(1), may_alias));

#define INLINE static inline __attribute__((always_inline))

INLINE u128 load(const void *source, size_t index, bool is_signed, int form)
{
    if (form & ICCL_KERNEL_FROM_PARTIAL)
        return ((const unaligned_u128 *)source)[index];
    uint64_t value = ((const unaligned_u64 *)source)[index];
    return is_signed ? (u128)(int64_t)value : value;
}

/* Most sums fit 64 bits, where division is one instruction and not a call. */
INLINE uint64_t mean(u128 sum, bool is_signed, int ranks)
{
    if (!is_signed)
        return sum >> 64 ? (uint64_t)(sum / (unsigned)ranks) : (uint64_t)sum / (unsigned)ranks;
    return (__int128)sum == (int64_t)sum ? (int64_t)sum / ranks : (int64_t)((__int128)sum / ranks);
}

INLINE void average(void *dst, const void *const *sources, int source_count, size_t count,
                    int ranks, bool is_signed, int form)
{
    for (size_t i = 0; i < count; i++) {
        u128 sum = 0;
        for (int s = 0; s < source_count; s++)
            sum += load(sources[s], i, is_signed, form);
        if (form & ICCL_KERNEL_TO_PARTIAL)
            ((unaligned_u128 *)dst)[i] = sum;
        else
            ((unaligned_u64 *)dst)[i] = mean(sum, is_signed, ranks);
    }
}

#define KERNEL(name, is_signed, form)                                                           \
    void name(void *dst, const void *const *sources, int source_count, size_t count, int ranks) \
    {                                                                                           \
        average(dst, sources, source_count, count, ranks, is_signed, form);                     \
    }

KERNEL(iccl_kernel_avg_i64, true, 0)
KERNEL(iccl_kernel_avg_i64_from, true, ICCL_KERNEL_FROM_PARTIAL)
KERNEL(iccl_kernel_avg_i64_to, true, ICCL_KERNEL_TO_PARTIAL)
KERNEL(iccl_kernel_avg_u64, false, 0)
KERNEL(iccl_kernel_avg_u64_from, false, ICCL_KERNEL_FROM_PARTIAL)
KERNEL(iccl_kernel_avg_u64_to, false, ICCL_KERNEL_TO_PARTIAL)
KERNEL(iccl_kernel_sum_u128, false, ICCL_KERNEL_FROM_PARTIAL | ICCL_KERNEL_TO_PARTIAL)
