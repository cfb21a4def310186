/*
 * Reduction kernels: the arithmetic contract, in one place.
 *
 * A reduction that takes several steps carries *partial* results between them, in a type wide
 * enough that only the last step rounds or divides: Float32 for Sum, Prod and Avg of the 8- and
 * 16-bit floats, a wider integer for integer Avg, and otherwise the element type itself.
 */
#ifndef ICCL_KERNELS_H
#define ICCL_KERNELS_H

#include <stddef.h>

#include "common/util/types.h"
#include "infiniccl/infiniccl.h"

/* What a kernel reads and writes. With neither flag it turns elements into final results. */
enum iccl_kernel_form {
    ICCL_KERNEL_FROM_PARTIAL = 1, /* the sources are partial results */
    ICCL_KERNEL_TO_PARTIAL = 2,   /* the destination is one; Avg does not divide yet */
    ICCL_KERNEL_FORMS = 4
};

/*
 * dst[i] = sources[0][i] op sources[1][i] op ..., strictly left to right, for 1 or more sources.
 * A final Avg divides by `ranks`. The bits of the result, NaNs and zeros included, depend on
 * nothing else: not the instruction set, the alignment, or where in the array an element lies.
 * Every NaN comes out as the positive quiet one with no payload, and -0 is less than +0.
 * The 8-bit floats differ as data_type.h says.
 *
 * Pointers need no alignment. `dst` may equal any one source whose elements have its size.
 */
typedef void iccl_kernel(void *dst, const void *const *sources, int source_count, size_t count,
                         int ranks);

struct iccl_kernel_set {
    const char *name; /* "avx512", "avx2", "portable" */
    iccl_kernel *kernels[ICCL_TYPES][ICCL_OPS][ICCL_KERNEL_FORMS];
};

/* The sets that this CPU can run, fastest first; NULL past the last. Index 0 always exists. */
const struct iccl_kernel_set *iccl_kernel_set(int index);

/* NULL for a bitwise op on a float type. `form` is of enum iccl_kernel_form. */
static inline iccl_kernel *iccl_kernel_find(const struct iccl_kernel_set *set,
                                            infinicclDataType_t type, infinicclRedOp_t op, int form)
{
    return set->kernels[iccl_type_index(type)][iccl_op_index(op)][form];
}

/* Bytes in one partial result: 16 at most. */
static inline size_t iccl_kernel_partial_size(infinicclDataType_t type, infinicclRedOp_t op)
{
    static const unsigned char sizes[infinicclNumOps][ICCL_TYPES] = {
        [infinicclSum] = {1, 2, 4, 8, 1, 2, 4, 8, 4, 4, 4, 8, 4, 4},
        [infinicclProd] = {1, 2, 4, 8, 1, 2, 4, 8, 4, 4, 4, 8, 4, 4},
        [infinicclMax] = {1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 1, 1},
        [infinicclMin] = {1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 1, 1},
        [infinicclAvg] = {4, 8, 8, 16, 4, 8, 8, 16, 4, 4, 4, 8, 4, 4},
    };
    return op < infinicclNumOps ? sizes[op][iccl_type_index(type)] : iccl_type_size(type);
}

#endif
