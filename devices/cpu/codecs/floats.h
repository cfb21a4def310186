/* The four float types that the lossy codecs serve, as they see them. */
#ifndef ICCL_CODECS_FLOATS_H
#define ICCL_CODECS_FLOATS_H

#include <float.h>
#include <stdint.h>

#include "common/util/types.h"

/* From here on a value is taken for a fill value, such as -1e34 or netCDF's 9.97e36. */
#define ICCL_FLOATS_HUGE 1e30

/* Between Float16 or BFloat16 and Float32. */
void iccl_floats_widen(infinicclDataType_t type, const void *from, size_t count, void *to);
void iccl_floats_narrow(infinicclDataType_t type, const void *from, size_t count, void *to);

ICCL_HOST_DEVICE bool iccl_floats_are_half(infinicclDataType_t type)
{
    return iccl_type_size(type) == 2;
}

/*
 * How far a value may be off in Float32 and still be within `bound` once it is narrowed. Narrowing
 * picks the nearest value of the type, which is no farther away than the original.
 */
ICCL_HOST_DEVICE double iccl_floats_wide_bound(infinicclDataType_t type, double bound)
{
    return iccl_floats_are_half(type) ? bound / 2 : bound;
}

/* The largest finite value. */
ICCL_HOST_DEVICE double iccl_floats_largest(infinicclDataType_t type)
{
    return type == infinicclFloat16    ? 65504
           : type == infinicclBFloat16 ? 0x1.fep127
           : type == infinicclFloat32  ? FLT_MAX
                                       : DBL_MAX;
}

#endif
