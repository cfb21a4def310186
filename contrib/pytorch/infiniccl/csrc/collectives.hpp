// Each collective on checked tensors, as the library's calls.
#pragma once

#include <algorithm>

#include "call.hpp"

namespace infiniccl::collectives
{

inline at::Tensor contribution(Call &call, const Tensors &tensors, const Reduction &how)
{
    if (!how.factor.defined())
        return call.source(tensors);
    at::Tensor copy = call.copy_of(tensors);
    c10::InferenceMode inference;
    return copy.mul_(how.factor.is_cpu() ? how.factor : how.factor.to(copy.device()));
}

inline bool is_even(const Counts &counts)
{
    return std::equal(counts.begin() + 1, counts.end(), counts.begin());
}

inline void all_reduce(Call &call, const Tensors &tensors, const Reduction &how)
{
    at::Tensor dense = contribution(call, tensors, how);
    Element element(dense);
    call.add(ICCL(AllReduce), dense.data_ptr(), dense.data_ptr(), dense.numel() * element.scale,
             element.type, how.op);
    call.deliver(dense, tensors);
}

inline void reduce(Call &call, const Tensors &tensors, const Reduction &how, int root)
{
    at::Tensor dense = contribution(call, tensors, how);
    Element element(dense);
    call.add(ICCL(Reduce), dense.data_ptr(), dense.data_ptr(), dense.numel() * element.scale,
             element.type, how.op, root);
    if (call.comm.rank == root)
        call.deliver(dense, tensors);
}

inline void broadcast(Call &call, const Tensors &tensors, int root)
{
    at::Tensor dense = call.comm.rank == root ? call.source(tensors) : call.target(tensors);
    Element element(dense);
    call.add(ICCL(Bcast), dense.data_ptr(), dense.numel() * element.scale, element.type, root);
    // Under compress-calls=all the root's values change too; an expanded tensor cannot be written.
    const auto strides = tensors[0].strides();
    if (call.comm.rank == root && std::count(strides.begin(), strides.end(), 0) == 0)
        call.deliver(dense, tensors);
}

inline void all_gather(Call &call, const Tensors &outputs, const Tensors &inputs,
                       const Counts &counts)
{
    at::Tensor recv = call.target(outputs);
    at::Tensor send =
        call.apart(call.source(inputs), recv, sum(counts, call.comm.rank) * recv.element_size());
    Element element(recv);
    if (is_even(counts))
        call.add(ICCL(AllGather), send.const_data_ptr(), recv.data_ptr(), counts[0] * element.scale,
                 element.type);
    else
        call.add(ICCL(AllGatherV), send.const_data_ptr(), recv.data_ptr(),
                 call.keep(counts, element.scale), nullptr, element.type);
}

inline void reduce_scatter(Call &call, const Tensors &outputs, const Tensors &inputs,
                           const Counts &counts, const Reduction &how)
{
    at::Tensor recv = call.target(outputs);
    const intptr_t own_block = sum(counts, call.comm.rank) * recv.element_size();
    at::Tensor send = call.apart(contribution(call, inputs, how), recv, -own_block);
    Element element(recv);
    if (is_even(counts))
        call.add(ICCL(ReduceScatter), send.const_data_ptr(), recv.data_ptr(),
                 counts[0] * element.scale, element.type, how.op);
    else
        call.add(ICCL(ReduceScatterV), send.const_data_ptr(), recv.data_ptr(),
                 call.keep(counts, element.scale), element.type, how.op);
}

// Only the root has outputs.
inline void gather(Call &call, const Tensors &outputs, const Tensors &inputs, int root)
{
    at::Tensor send = call.source(inputs);
    void *recv = nullptr;
    if (!outputs.empty()) {
        at::Tensor all = call.target(outputs);
        send = call.apart(send, all, root * send.nbytes());
        recv = all.data_ptr();
    }
    Element element(send);
    call.add(ICCL(Gather), send.const_data_ptr(), recv, send.numel() * element.scale, element.type,
             root);
}

// Only the root has inputs.
inline void scatter(Call &call, const Tensors &outputs, const Tensors &inputs, int root)
{
    at::Tensor recv = call.target(outputs);
    const void *send = inputs.empty() ? nullptr : call.copy_of(inputs).const_data_ptr();
    Element element(recv);
    call.add(ICCL(Scatter), send, recv.data_ptr(), recv.numel() * element.scale, element.type,
             root);
}

// Always the V form: that this rank's splits are even says nothing of the others'.
inline void all_to_all(Call &call, const Tensors &outputs, const Tensors &inputs,
                       const Counts &output_counts, const Counts &input_counts)
{
    at::Tensor recv = call.target(outputs);
    at::Tensor send = call.apart(call.source(inputs), recv);
    Element element(recv);
    call.add(ICCL(AllToAllV), send.const_data_ptr(), call.keep(input_counts, element.scale),
             nullptr, recv.data_ptr(), call.keep(output_counts, element.scale), nullptr,
             element.type);
}

// Gathers all ranks' entries, and adds up those that share an index. It waits for the other ranks.
inline void all_reduce_sparse(Call &call, const at::Tensor &tensor, bool average)
{
    at::NoGradGuard no_grad;
    const at::Tensor mine = tensor.detach().coalesce();
    const int64_t size = call.comm.size, index_length = mine.sparse_dim();
    const auto entry_shape = mine.sizes().slice(index_length);

    const auto shape_hash = static_cast<int64_t>(c10::get_hash(mine.sizes(), index_length));
    const at::Tensor heads = at::empty({size, 2}, at::kLong);
    all_gather(call, {heads}, {at::tensor({mine._nnz(), shape_hash}, at::kLong)}, Counts(size, 2));
    call.run();

    Counts index_counts, value_counts;
    const auto head = heads.accessor<int64_t, 2>();
    int64_t entries = 0;
    for (int64_t rank = 0; rank < size; rank++) {
        TORCH_CHECK_VALUE(head[rank][1] == shape_hash, "this rank's sparse tensor has the shape ",
                          mine.sizes(), " with ", index_length, " sparse dimensions, and rank ",
                          rank, "'s has another");
        entries += head[rank][0];
        index_counts.push_back(head[rank][0] * index_length);
        value_counts.push_back(head[rank][0] * c10::multiply_integers(entry_shape));
    }
    std::vector<int64_t> values_shape = entry_shape.vec();
    values_shape.insert(values_shape.begin(), entries);
    const at::Tensor indices = mine._indices().new_empty({entries, index_length});
    const at::Tensor values = mine._values().new_empty(values_shape);
    all_gather(call, {indices}, {mine._indices().t()}, index_counts);
    all_gather(call, {values}, {mine._values()}, value_counts);
    call.run();

    const at::Tensor total =
        at::_sparse_coo_tensor_unsafe(indices.t(), values, mine.sizes(), mine.options()).coalesce();
    c10::InferenceMode inference(tensor.is_inference());
    at::NoGradGuard still_no_grad;
    tensor.copy_(average ? total.div(size) : total);
}

} // namespace infiniccl::collectives
