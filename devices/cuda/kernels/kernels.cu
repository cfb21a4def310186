/* The kernels as nvcc compiles them. It must not fuse or flush, or their bits would not be the
 * CPU's. */
#include <stdint.h>

#define DEVICE static __device__ __forceinline__
#define EACH_THREAD(t) \
    for (unsigned t = (__syncthreads(), threadIdx.x), once = 1; once; once = 0, __syncthreads())
#define UNROLLED_FOR(...) _Pragma("unroll") for (__VA_ARGS__)
#define ROLLED_FOR(...) _Pragma("unroll 1") for (__VA_ARGS__)
#define ATOMIC_ADD atomicAdd
#define ATOMIC_OR atomicOr
#define REACH(pointer, bytes) ((char *)(pointer))

#define count_ones(word) ((unsigned)__popc(word))
#define lowest_one(word) ((unsigned)__ffs((int)(word)) - 1)
#define bit_width(word) (32 - (unsigned)__clz((int)(word)))
#define bits_of_single __float_as_uint
#define single_of __uint_as_float
#define bits_of_double(value) ((uint64_t)__double_as_longlong(value))
#define double_of(bits) __longlong_as_double((long long)(bits))

#include "devices/cuda/kernels/messages.h"
#include "devices/cuda/kernels/range.h"
#include "devices/cuda/kernels/reduce.h"

#define ENTRY(name)                                                \
    extern "C" __global__ void __launch_bounds__(THREADS, 5)       \
        iccl_##name(const __grid_constant__ iccl_kernel_call call) \
    {                                                              \
        __shared__ block_memory shared;                            \
        name##_block(&call, &shared, blockIdx.x, blockIdx.y);      \
    }

ICCL_CUDA_KERNELS(ENTRY)
