// From PyTorch's element types and reductions to the library's.
#pragma once

#include <optional>

#include <ATen/ATen.h>
#include <torch/csrc/distributed/c10d/Types.hpp>

#include "library.hpp"

namespace infiniccl
{

inline std::optional<infinicclDataType_t> library_type(at::ScalarType type)
{
    static constexpr std::pair<at::ScalarType, infinicclDataType_t> types[] = {
        {at::kFloat, infinicclFloat32},
        {at::kBFloat16, infinicclBFloat16},
        {at::kHalf, infinicclFloat16},
        {at::kDouble, infinicclFloat64},
        {at::kChar, infinicclInt8},
        {at::kShort, infinicclInt16},
        {at::kInt, infinicclInt32},
        {at::kLong, infinicclInt64},
        {at::kByte, infinicclUInt8},
        {at::kUInt16, infinicclUInt16},
        {at::kUInt32, infinicclUInt32},
        {at::kUInt64, infinicclUInt64},
        {at::kFloat8_e4m3fn, infinicclFloat8e4m3},
        {at::kFloat8_e5m2, infinicclFloat8e5m2},
        {at::kBool, infinicclUInt8}};
    for (auto [theirs, ours] : types)
        if (theirs == c10::toRealValueType(type))
            return ours;
    return std::nullopt;
}

// A complex element is two of the library's, and one of a type that it lacks is bytes.
struct Element {
    infinicclDataType_t type = infinicclUInt8;
    size_t scale;

    explicit Element(const at::Tensor &tensor) : scale(tensor.element_size())
    {
        if (auto known = library_type(tensor.scalar_type())) {
            type = *known;
            scale = tensor.is_complex() ? 2 : 1;
        }
    }
};

struct Reduction {
    infinicclRedOp_t op;
    at::Tensor factor; // if defined, for each rank's input
};

inline std::optional<infinicclRedOp_t> library_op(c10d::ReduceOp::RedOpType op, at::ScalarType type)
{
    using Op = c10d::ReduceOp;
    const bool boolean = type == at::kBool, integral = c10::isIntegralType(type, true);
    const bool real = !c10::isComplexType(type);
    auto only_if = [](bool allowed, infinicclRedOp_t ours) {
        return allowed ? std::optional(ours) : std::nullopt;
    };
    switch (library_type(type) ? op : Op::UNUSED) {
    case Op::SUM:
        return boolean ? infinicclMax : infinicclSum;
    case Op::PREMUL_SUM:
        return only_if(!integral, infinicclSum);
    case Op::AVG:
        return only_if(!boolean, infinicclAvg);
    case Op::PRODUCT:
        return only_if(real, infinicclProd);
    case Op::MIN:
        return only_if(real, infinicclMin);
    case Op::MAX:
        return only_if(real, infinicclMax);
    case Op::BAND:
        return only_if(integral, infinicclBitAnd);
    case Op::BOR:
        return only_if(integral, infinicclBitOr);
    case Op::BXOR:
        return only_if(integral, infinicclBitXor);
    default:
        return std::nullopt;
    }
}

inline const char *name_of(const c10d::ReduceOp &op)
{
    static constexpr const char *names[] = {"SUM",  "AVG", "PRODUCT", "MIN",        "MAX",
                                            "BAND", "BOR", "BXOR",    "PREMUL_SUM", "UNUSED"};
    return names[std::min<size_t>(op.op_, std::size(names) - 1)];
}

inline Reduction reduction(const c10d::ReduceOp &op, const at::Tensor &tensor)
{
    auto ours = library_op(op.op_, tensor.scalar_type());
    TORCH_CHECK_VALUE(ours, "infiniccl cannot reduce ", tensor.scalar_type(), " with ReduceOp.",
                      name_of(op));
    if (op.op_ != c10d::ReduceOp::PREMUL_SUM)
        return {*ours, {}};
    const auto *given = static_cast<const c10d::NCCLPreMulSumSupplement *>(op.supplement_.get());
    TORCH_CHECK_VALUE(given, "ReduceOp.PREMUL_SUM needs a factor");
    return {*ours, given->tensor_factor.defined()
                       ? given->tensor_factor.reshape({})
                       : at::scalar_tensor(given->double_factor, at::kDouble)};
}

} // namespace infiniccl
