/* Which kernel sets this CPU can run. */
#include "devices/cpu/kernels/sets.h"

#include <pthread.h>
#include <stdbool.h>

#ifdef __x86_64__
#include <cpuid.h>

/* Older compilers have no name for F16C in __builtin_cpu_supports. */
static bool has_f16c(void)
{
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}
#endif

static const struct iccl_kernel_set *sets[3];
static int set_count;

static void find_sets(void)
{
#ifdef __x86_64__
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq"))
        sets[set_count++] = &iccl_kernels_avx512;
    if (__builtin_cpu_supports("avx2") && has_f16c())
        sets[set_count++] = &iccl_kernels_avx2;
#endif
    sets[set_count++] = &iccl_kernels_portable;
}

const struct iccl_kernel_set *iccl_kernel_set(int index)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_sets);
    return index >= 0 && index < set_count ? sets[index] : NULL;
}
