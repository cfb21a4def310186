#ifndef ICCL_UTIL_MACROS_H
#define ICCL_UTIL_MACROS_H

#include <stddef.h>

#define ICCL_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define ICCL_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define ICCL_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* For what CUDA kernels call too. */
#ifdef __CUDACC__
#define ICCL_HOST_DEVICE static __host__ __device__ inline
#else
#define ICCL_HOST_DEVICE static inline
#endif
#define ICCL_KIB ((size_t)1024)
#define ICCL_MIB (1024 * ICCL_KIB)

ICCL_HOST_DEVICE size_t iccl_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

ICCL_HOST_DEVICE size_t iccl_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

ICCL_HOST_DEVICE size_t iccl_divide_up(size_t value, size_t unit)
{
    return (value + unit - 1) / unit;
}

ICCL_HOST_DEVICE size_t iccl_round_up(size_t value, size_t unit)
{
    return iccl_divide_up(value, unit) * unit;
}

/* One turn of a spinning wait. */
static inline void iccl_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

#endif
