#include "common/util/types.h"

const char *iccl_type_name(infinicclDataType_t type)
{
    static const char *const names[ICCL_TYPES] = {
        "Int8",   "Int16",   "Int32",    "Int64",   "UInt8",   "UInt16",     "UInt32",
        "UInt64", "Float16", "BFloat16", "Float32", "Float64", "Float8e4m3", "Float8e5m2"};
    return names[iccl_type_index(type)];
}

const char *iccl_op_name(infinicclRedOp_t op)
{
    static const char *const names[ICCL_OPS] = {"Sum", "Prod",   "Max",   "Min",
                                                "Avg", "BitAnd", "BitOr", "BitXor"};
    return names[iccl_op_index(op)];
}
