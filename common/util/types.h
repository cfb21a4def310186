/* Facts about element types and operations. Callers pass values that are in range. */
#ifndef ICCL_UTIL_TYPES_H
#define ICCL_UTIL_TYPES_H

#include <stdbool.h>

#include "common/util/macros.h"
#include "infiniccl/infiniccl.h"

ICCL_HOST_DEVICE bool iccl_type_is_float8(infinicclDataType_t type)
{
    return type == infinicclFloat8e4m3 || type == infinicclFloat8e5m2;
}

/* Takes any value. */
static inline bool iccl_type_is_valid(infinicclDataType_t type)
{
    return (unsigned)type < infinicclNumTypes || iccl_type_is_float8(type);
}

/* The types' values have a gap. Tables and signatures use an index: the value itself before it. */
enum {
    ICCL_INDEX_E4M3 = infinicclNumTypes,
    ICCL_INDEX_E5M2,
    ICCL_TYPES,
    ICCL_TYPE_GAP = infinicclFloat8e4m3 - ICCL_INDEX_E4M3
};

ICCL_HOST_DEVICE unsigned iccl_type_index(infinicclDataType_t type)
{
    return type < infinicclNumTypes ? type : type - ICCL_TYPE_GAP;
}

static inline infinicclDataType_t iccl_type_at(unsigned index)
{
    return (infinicclDataType_t)(index < infinicclNumTypes ? index : index + ICCL_TYPE_GAP);
}

ICCL_HOST_DEVICE size_t iccl_type_size(infinicclDataType_t type)
{
    static const unsigned char sizes[ICCL_TYPES] = {1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 1, 1};
    return sizes[iccl_type_index(type)];
}

ICCL_HOST_DEVICE bool iccl_type_is_float(infinicclDataType_t type)
{
    return type >= infinicclFloat16;
}

static inline bool iccl_op_is_bitwise(infinicclRedOp_t op)
{
    return op >= infinicclBitAnd && op <= infinicclBitXor;
}

/* The ops' values have a gap too, and their index has none. */
enum { ICCL_OPS = infinicclNumOps + 3, ICCL_OP_GAP = infinicclBitAnd - infinicclNumOps };

static inline unsigned iccl_op_index(infinicclRedOp_t op)
{
    return op < infinicclNumOps ? op : op - ICCL_OP_GAP;
}

static inline infinicclRedOp_t iccl_op_at(unsigned index)
{
    return (infinicclRedOp_t)(index < infinicclNumOps ? index : index + ICCL_OP_GAP);
}

/* As the API spells them, without the prefix: "Float32", "Sum". */
const char *iccl_type_name(infinicclDataType_t type);
const char *iccl_op_name(infinicclRedOp_t op);

#endif
