// The c10d Backend: PyTorch's calls, checked and handed to a group.
//
// Methods that only later releases declare lack `override`. Of two names for one method, the older
// is here, since later releases forward to it.
#pragma once

#include <torch/version.h>

#include "backend_base.hpp"
#include "collectives.hpp"
#include "monitored_barrier.hpp"

namespace infiniccl
{

class Backend : public BackendBase
{
    using Lists = std::vector<Tensors>;

  public:
    using BackendBase::BackendBase;

    Handle allreduce(Tensors &tensors, const c10d::AllreduceOptions &opts) override
    {
        if (checks::only(tensors).is_sparse())
            return allreduce_sparse(tensors, opts);
        const Reduction how = reduction(opts.reduceOp, tensors[0]);
        return run(Type::ALLREDUCE, "all_reduce", opts, tensors, tensors,
                   [=](Call &call, auto &tensors, auto &) {
                       collectives::all_reduce(call, tensors, how);
                   });
    }

    Handle allreduce_sparse(Tensors &tensors, const c10d::AllreduceOptions &opts) override
    {
        const at::Tensor tensor = checks::only(tensors);
        const auto op = opts.reduceOp.op_;
        TORCH_CHECK_VALUE(op == c10d::ReduceOp::SUM || op == c10d::ReduceOp::AVG,
                          "infiniccl cannot reduce a sparse tensor with ReduceOp.",
                          name_of(opts.reduceOp));
        return submit(Type::_ALLREDUCE_SPARSE, "sparse_all_reduce",
                      opts.asyncOp ? Mode::background : Mode::blocking, tensors, tensors,
                      [=](Call &call, auto &, auto &) {
                          collectives::all_reduce_sparse(call, tensor, op == c10d::ReduceOp::AVG);
                      });
    }

    Handle allreduce_coalesced(Tensors &tensors,
                               const c10d::AllreduceCoalescedOptions &opts) override
    {
        TORCH_CHECK_VALUE(!tensors.empty(), "the list of tensors is empty");
        const Reduction how = reduction(opts.reduceOp, tensors[0]);
        return run(Type::ALLREDUCE_COALESCED, "all_reduce", opts, tensors, tensors,
                   [=](Call &call, auto &tensors, auto &) {
                       collectives::all_reduce(call, tensors, how);
                   });
    }

    Handle reduce(Tensors &tensors, const c10d::ReduceOptions &opts) override
    {
        const Reduction how = reduction(opts.reduceOp, checks::only(tensors));
        const int root = checks::rank(opts.rootRank, size_);
        return run(Type::REDUCE, "reduce", opts, tensors, tensors,
                   [=](Call &call, auto &tensors, auto &) {
                       collectives::reduce(call, tensors, how, root);
                   });
    }

    Handle broadcast(Tensors &tensors, const c10d::BroadcastOptions &opts) override
    {
        checks::only(tensors);
        const int root = checks::rank(opts.rootRank, size_);
        return run(Type::BROADCAST, "broadcast", opts, tensors, tensors,
                   [=](Call &call, auto &tensors, auto &) {
                       collectives::broadcast(call, tensors, root);
                   });
    }

    Handle allgather(Lists &lists, Tensors &inputs, const c10d::AllgatherOptions &opts) override
    {
        const Tensors &outputs = checks::only(lists);
        const Counts counts = checks::counts(outputs, size_);
        checks::length("the input", checks::only(inputs), counts[rank_]);
        return run(Type::ALLGATHER, "all_gather", opts, outputs, inputs,
                   [=](Call &call, auto &outputs, auto &inputs) {
                       collectives::all_gather(call, outputs, inputs, counts);
                   });
    }

    Handle allgather_coalesced(Lists &lists, Tensors &inputs,
                               const c10d::AllgatherOptions &opts) override
    {
        const Counts own = checks::counts(inputs, inputs.size());
        auto matches = [&](const Tensors &list) {
            return checks::counts(list, list.size()) == own;
        };
        TORCH_CHECK_VALUE(!inputs.empty() && lists.size() == static_cast<size_t>(size_) &&
                              std::all_of(lists.begin(), lists.end(), matches),
                          "each rank needs a list of outputs with the sizes of the inputs");
        Tensors outputs;
        for (const Tensors &list : lists)
            outputs.insert(outputs.end(), list.begin(), list.end());
        const Counts counts(size_, elements_in(inputs));
        return run(Type::ALLGATHER_COALESCED, "all_gather", opts, outputs, inputs,
                   [=](Call &call, auto &outputs, auto &inputs) {
                       collectives::all_gather(call, outputs, inputs, counts);
                   });
    }

    Handle _allgather_base(at::Tensor &output, at::Tensor &input,
                           const c10d::AllgatherOptions &opts) override
    {
        Tensors outputs{output}, inputs{input};
        return allgather_into_tensor_coalesced(outputs, inputs, opts);
    }

    Handle allgather_into_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                           const c10d::AllgatherOptions &opts) override
    {
        checks::pairs(outputs, inputs);
        for (size_t i = 0; i < inputs.size(); i++)
            checks::length("the output", outputs[i], inputs[i].numel() * size_);
        return submit(Type::_ALLGATHER_BASE, "all_gather", mode_of(opts), outputs, inputs,
                      [=](Call &call, auto &outputs, auto &inputs) {
                          for (size_t i = 0; i < inputs.size(); i++)
                              collectives::all_gather(call, {outputs[i]}, {inputs[i]},
                                                      Counts(call.comm.size, inputs[i].numel()));
                      });
    }

    Handle reduce_scatter(Tensors &outputs, Lists &lists,
                          const c10d::ReduceScatterOptions &opts) override
    {
        const Tensors &inputs = checks::only(lists);
        const Counts counts = checks::counts(inputs, size_);
        checks::length("the output", checks::only(outputs), counts[rank_]);
        const Reduction how = reduction(opts.reduceOp, outputs[0]);
        return run(Type::REDUCE_SCATTER, "reduce_scatter", opts, outputs, inputs,
                   [=](Call &call, auto &outputs, auto &inputs) {
                       collectives::reduce_scatter(call, outputs, inputs, counts, how);
                   });
    }

    Handle _reduce_scatter_base(at::Tensor &output, at::Tensor &input,
                                const c10d::ReduceScatterOptions &opts) override
    {
        Tensors outputs{output}, inputs{input};
        return reduce_scatter_tensor_coalesced(outputs, inputs, opts);
    }

    Handle reduce_scatter_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                           const c10d::ReduceScatterOptions &opts) override
    {
        checks::pairs(outputs, inputs);
        std::vector<Reduction> how;
        for (size_t i = 0; i < inputs.size(); i++) {
            checks::length("the input", inputs[i], outputs[i].numel() * size_);
            how.push_back(reduction(opts.reduceOp, outputs[i]));
        }
        return submit(Type::_REDUCE_SCATTER_BASE, "reduce_scatter", mode_of(opts), outputs, inputs,
                      [=](Call &call, auto &outputs, auto &inputs) {
                          for (size_t i = 0; i < inputs.size(); i++)
                              collectives::reduce_scatter(
                                  call, {outputs[i]}, {inputs[i]},
                                  Counts(call.comm.size, outputs[i].numel()), how[i]);
                      });
    }

    Handle gather(Lists &lists, Tensors &inputs, const c10d::GatherOptions &opts) override
    {
        const at::Tensor &input = checks::only(inputs);
        const bool is_root = checks::rank(opts.rootRank, size_) == rank_;
        return gather_to(is_root ? checks::root_list(lists, input, size_) : Tensors(), inputs,
                         opts);
    }

    Handle gather_into_tensor(at::Tensor &output, at::Tensor &input,
                              const c10d::GatherOptions &opts)
    {
        if (checks::rank(opts.rootRank, size_) != rank_)
            return gather_to({}, {input}, opts);
        checks::length("the output", output, input.numel() * size_);
        return gather_to({output}, {input}, opts);
    }

    Handle scatter(Tensors &outputs, Lists &lists, const c10d::ScatterOptions &opts) override
    {
        const at::Tensor &output = checks::only(outputs);
        const int root = checks::rank(opts.rootRank, size_);
        const Tensors inputs = root == rank_ ? checks::root_list(lists, output, size_) : Tensors();
        return run(Type::SCATTER, "scatter", opts, outputs, inputs,
                   [=](Call &call, auto &outputs, auto &inputs) {
                       collectives::scatter(call, outputs, inputs, root);
                   });
    }

    Handle alltoall(Tensors &outputs, Tensors &inputs, const c10d::AllToAllOptions &opts) override
    {
        return exchange(outputs, inputs, checks::counts(outputs, size_),
                        checks::counts(inputs, size_), opts);
    }

    Handle alltoall_base(at::Tensor &output, at::Tensor &input, std::vector<int64_t> &output_rows,
                         std::vector<int64_t> &input_rows,
                         const c10d::AllToAllOptions &opts) override
    {
        return exchange({output}, {input}, checks::splits(output, output_rows, size_),
                        checks::splits(input, input_rows, size_), opts);
    }

    Handle barrier(const c10d::BarrierOptions &opts) override
    {
        if (opts.asyncOp)
            return post_barrier(Mode::posted);
        // Scripts for nccl count on this, to time their kernels for one.
        if (name_ == "nccl" && !group->comm.device.is_cpu())
            current_stream(group->comm.device).synchronize();
        if (opts.timeout <= kNoTimeout)
            return post_barrier(Mode::blocking);
        const LongerTimeout longer(*group, opts.timeout);
        Handle work = post_barrier(Mode::posted);
        work->wait(opts.timeout);
        return work;
    }

    void monitoredBarrier(const c10d::BarrierOptions &opts, bool wait_all_ranks) override
    {
        const Timeout timeout = opts.timeout < kNoTimeout ? kBackendDefaultTimeout : opts.timeout;
        const LongerTimeout longer(*group, timeout);
        monitored_barrier_.pass(
            *group, [&] { return post_barrier(Mode::posted); }, timeout, wait_all_ranks);
    }

    Handle send(Tensors &tensors, int peer, int tag) override
    {
        return message(Type::SEND, "send", tensors, checks::rank(peer, size_), tag);
    }

    Handle recv(Tensors &tensors, int peer, int tag) override
    {
        return message(Type::RECV, "recv", tensors, checks::rank(peer, size_), tag);
    }

    Handle recvAnysource(Tensors &tensors, int tag) override
    {
        return message(Type::RECVANYSOURCE, "recvAnySource", tensors, Message::ANY, tag);
    }

    // Before that, split_group wants a GPU; see backports.py.
    bool supportsSplitting() const override
    {
        return TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR >= 215;
    }

    c10::intrusive_ptr<c10d::Backend> split(const Store &store, const std::vector<int> &ranks,
                                            const c10::intrusive_ptr<Options> &opts)
    {
        const auto own = std::find(ranks.begin(), ranks.end(), rank_);
        if (own == ranks.end())
            return {};
        return c10::make_intrusive<Backend>(store, own - ranks.begin(), ranks.size(), opts->timeout,
                                            group->comm.device, false, name_);
    }

  private:
    template <typename Options> static Mode mode_of(const Options &opts)
    {
        return opts.asyncOp ? Mode::posted : Mode::blocking;
    }

    // For tensors that must all be alike.
    template <typename Options>
    Handle run(Type type, const char *call, const Options &opts, const Tensors &outputs,
               const Tensors &inputs, Collective job)
    {
        const at::Tensor &first = inputs.empty() ? outputs[0] : inputs[0];
        checks::alike(outputs, first);
        checks::alike(inputs, first);
        return submit(type, call, mode_of(opts), outputs, inputs, std::move(job));
    }

    Handle post_barrier(Mode mode)
    {
        return submit(Type::BARRIER, "barrier", mode, {}, {},
                      [](Call &call, auto &, auto &) { call.add(ICCL(Barrier)); });
    }

    Handle gather_to(const Tensors &outputs, const Tensors &inputs, const c10d::GatherOptions &opts)
    {
        const int root = static_cast<int>(opts.rootRank);
        return run(Type::GATHER, "gather", opts, outputs, inputs,
                   [=](Call &call, auto &outputs, auto &inputs) {
                       collectives::gather(call, outputs, inputs, root);
                   });
    }

    Handle exchange(const Tensors &outputs, const Tensors &inputs, const Counts &output_counts,
                    const Counts &input_counts, const c10d::AllToAllOptions &opts)
    {
        return run(Type::ALLTOALL, "all_to_all", opts, outputs, inputs,
                   [=](Call &call, auto &outputs, auto &inputs) {
                       collectives::all_to_all(call, outputs, inputs, output_counts, input_counts);
                   });
    }

    MonitoredBarrier monitored_barrier_;
};

} // namespace infiniccl
