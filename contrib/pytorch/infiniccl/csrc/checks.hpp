// What a call must satisfy before the library sees its addresses. Failures are ValueError.
#pragma once

#include <numeric>
#include <vector>

#include <ATen/ATen.h>

namespace infiniccl
{

using Tensors = std::vector<at::Tensor>;
using Counts = std::vector<size_t>; // of elements, by rank

inline size_t sum(const Counts &counts, size_t end)
{
    return std::accumulate(counts.begin(), counts.begin() + end, size_t{0});
}

inline size_t elements_in(const Tensors &tensors)
{
    size_t count = 0;
    for (const auto &tensor : tensors)
        count += tensor.numel();
    return count;
}

// For a call that runs later, when the program may have given its tensors other memory.
inline Tensors aliases(Tensors tensors)
{
    for (at::Tensor &tensor : tensors)
        tensor = tensor.is_sparse() ? tensor : tensor.detach();
    return tensors;
}

namespace checks
{

template <typename Item> const Item &only(const std::vector<Item> &items)
{
    TORCH_CHECK_VALUE(items.size() == 1, "infiniccl takes one tensor for each rank, not ",
                      items.size());
    return items[0];
}

inline void alike(const Tensors &tensors, const at::Tensor &like)
{
    for (const auto &tensor : tensors) {
        TORCH_CHECK_VALUE(tensor.layout() == at::kStrided, "infiniccl takes a ", tensor.layout(),
                          " tensor only in all_reduce, as COO; use to_dense()");
        TORCH_CHECK_VALUE(tensor.device() == like.device() && tensor.dtype() == like.dtype(),
                          "a call's tensors must share a type and a device, but there is ",
                          like.scalar_type(), " on ", like.device(), " and ", tensor.scalar_type(),
                          " on ", tensor.device());
    }
}

inline int rank(int64_t peer, int size)
{
    TORCH_CHECK_VALUE(0 <= peer && peer < size, "there is no rank ", peer, " in a group of ", size);
    return static_cast<int>(peer);
}

inline void length(const char *what, const at::Tensor &tensor, size_t count)
{
    TORCH_CHECK_VALUE(static_cast<size_t>(tensor.numel()) == count, what, " has ", tensor.numel(),
                      " elements, but must have ", count);
}

inline Counts counts(const Tensors &tensors, size_t size)
{
    TORCH_CHECK_VALUE(tensors.size() == size, "the list has ", tensors.size(),
                      " tensors, but the group has ", size, " ranks");
    Counts counts;
    for (const auto &tensor : tensors)
        counts.push_back(tensor.numel());
    return counts;
}

// The root's list in gather or scatter.
inline Tensors root_list(const std::vector<Tensors> &lists, const at::Tensor &like, int size)
{
    Tensors tensors = lists.empty() ? Tensors() : lists[0];
    counts(tensors, size);
    for (const auto &tensor : tensors)
        length("a tensor of the list", tensor, like.numel());
    return tensors;
}

// From rows for each rank, or none for equal shares.
inline Counts splits(const at::Tensor &tensor, std::vector<int64_t> rows, int size)
{
    const int64_t total = tensor.dim() ? tensor.size(0) : 1;
    if (rows.empty())
        rows.assign(size, total / size);
    TORCH_CHECK_VALUE(rows.size() == static_cast<size_t>(size) &&
                          *std::min_element(rows.begin(), rows.end()) >= 0 &&
                          std::accumulate(rows.begin(), rows.end(), int64_t{0}) == total,
                      "cannot split ", total, " rows among ", size, " ranks as ",
                      c10::IntArrayRef(rows));
    Counts counts;
    for (int64_t count : rows)
        counts.push_back(total ? count * (tensor.numel() / total) : 0);
    return counts;
}

// The coalesced forms: an output for each input, each pair of one type, and all on one device.
inline void pairs(const Tensors &outputs, const Tensors &inputs)
{
    TORCH_CHECK_VALUE(!inputs.empty() && outputs.size() == inputs.size(), "there are ",
                      outputs.size(), " outputs for ", inputs.size(), " inputs");
    for (size_t i = 0; i < inputs.size(); i++) {
        alike({outputs[i], inputs[i]}, inputs[i]);
        TORCH_CHECK_VALUE(inputs[i].device() == inputs[0].device(),
                          "a call's tensors must share a device, but there is ", inputs[0].device(),
                          " and ", inputs[i].device());
    }
}

} // namespace checks
} // namespace infiniccl
