/* What the files of this folder share. */
#ifndef ICCL_KERNELS_SETS_H
#define ICCL_KERNELS_SETS_H

#include <stdint.h>
#include <string.h>

#include "devices/cpu/kernels/kernels.h"

extern const struct iccl_kernel_set iccl_kernels_portable, iccl_kernels_avx2, iccl_kernels_avx512;

/* Avg of 64-bit integers. No vector unit has 128-bit lanes, so every set uses these. */
iccl_kernel iccl_kernel_avg_i64, iccl_kernel_avg_i64_from, iccl_kernel_avg_i64_to;
iccl_kernel iccl_kernel_avg_u64, iccl_kernel_avg_u64_from, iccl_kernel_avg_u64_to;
iccl_kernel iccl_kernel_sum_u128;

#endif
