#include "devices/cpu/codecs/floats.h"

#include "devices/cpu/kernels/kernels.h"

/* A sum of one source only converts. */
static void convert(infinicclDataType_t type, int form, const void *from, size_t count, void *to)
{
    iccl_kernel_find(iccl_kernel_set(0), type, infinicclSum, form)(to, &from, 1, count, 1);
}

void iccl_floats_widen(infinicclDataType_t type, const void *from, size_t count, void *to)
{
    convert(type, ICCL_KERNEL_TO_PARTIAL, from, count, to);
}

void iccl_floats_narrow(infinicclDataType_t type, const void *from, size_t count, void *to)
{
    convert(type, ICCL_KERNEL_FROM_PARTIAL, from, count, to);
}
