// One call of PyTorch's: the library's calls that make it up, and dense memory for its tensors.
// A list of tensors stands for their elements one after the other.
#pragma once

#include <functional>

#include <c10/core/InferenceMode.h>

#include "checks.hpp"
#include "communicator.hpp"
#include "streams.hpp"
#include "types.hpp"

namespace infiniccl
{

class Call
{
  public:
    // One that is `blocking` drives the library's loop itself, which is quickest. Others post
    // requests.
    Call(const Communicator &comm, c10::Device device, bool blocking)
        : comm(comm), home_(device == comm.device ? device : c10::kCPU), blocking_(blocking)
    {
        if (device != home_ && !comm.device.is_cpu()) {
            TORCH_WARN_ONCE("infiniccl: the process group is on ", comm.device, ", so tensors on ",
                            device,
                            " are copied through host memory, which is slow; pass "
                            "device_id to init_process_group, or give each GPU a process");
        }
    }

    // Whether its memory holds its values in order, where the library can reach them.
    bool is_dense(const at::Tensor &tensor) const
    {
        return tensor.device() == home_ && tensor.is_contiguous() && !tensor.is_neg() &&
               !tensor.is_conj() && (tensor.numel() == 0 || tensor.const_data_ptr());
    }

    at::Tensor blank(const at::Tensor &like, size_t count)
    {
        auto options = at::TensorOptions(like.dtype()).device(home_);
        return held_.emplace_back(at::empty({static_cast<int64_t>(count)}, options));
    }

    at::Tensor copy_of(const Tensors &tensors)
    {
        at::Tensor packed = blank(tensors[0], elements_in(tensors));
        for_each_part(packed, tensors, [](auto part, auto tensor) { part.copy_(tensor); });
        return packed;
    }

    // Their values in dense memory: their own if possible.
    at::Tensor source(const Tensors &tensors)
    {
        return serves_as_is(tensors) ? held_.emplace_back(tensors[0]) : copy_of(tensors);
    }

    // Dense memory for their new values: their own if possible.
    at::Tensor target(const Tensors &tensors)
    {
        if (serves_as_is(tensors))
            return held_.emplace_back(tensors[0]);
        at::Tensor dense = blank(tensors[0], elements_in(tensors));
        deliver(dense, tensors);
        return dense;
    }

    // Has `dense` copied to the tensors once the calls have ended.
    void deliver(const at::Tensor &dense, const Tensors &tensors)
    {
        if (!dense.is_same(tensors[0]))
            deliveries_.emplace_back(dense, tensors);
    }

    // `send`, copied if it overlaps `recv` other than by starting `in_place` bytes into it.
    at::Tensor apart(const at::Tensor &send, const at::Tensor &recv,
                     std::optional<intptr_t> in_place = std::nullopt)
    {
        const intptr_t offset = reinterpret_cast<intptr_t>(send.const_data_ptr()) -
                                reinterpret_cast<intptr_t>(recv.const_data_ptr());
        const bool overlaps = -static_cast<intptr_t>(send.nbytes()) < offset &&
                              offset < static_cast<intptr_t>(recv.nbytes());
        return overlaps && offset != in_place ? copy_of({send}) : send;
    }

    // A copy in host memory that lives as long as this call.
    const size_t *keep(Counts counts, size_t scale = 1)
    {
        for (size_t &count : counts)
            count *= scale;
        return arrays_.emplace_back(std::move(counts)).data();
    }

    // Adds function(arguments..., communicator, stream).
    template <typename Function, typename... Arguments>
    void add(Function function, Arguments... arguments)
    {
        calls_.emplace_back([=, handle = comm.handle](void *stream) {
            return function(arguments..., handle, stream);
        });
    }

    // Starts what has been added, on the current stream. Returns whether it has ended already.
    bool start()
    {
        const auto calls = std::exchange(calls_, {});
        void *stream = native_stream(home_);
        if (blocking_) {
            for (const auto &call : calls)
                check(call(stream));
            return true;
        }
        check(ICCL(GroupStart)());
        std::string refusal;
        for (const auto &call : calls)
            if (refusal.empty() && call(stream) != infinicclSuccess)
                refusal = last_error();
        check(ICCL(GroupEndAsync)(&request_));
        if (!refusal.empty()) {
            ICCL(RequestWait)(std::exchange(request_, nullptr));
            fail(refusal);
        }
        int done = 0;
        const infinicclRequest_t request = std::exchange(request_, nullptr);
        check(ICCL(RequestTest)(request, &done));
        request_ = done ? nullptr : request;
        return done;
    }

    // Waits for what has been started, and delivers its results.
    void finish()
    {
        if (request_)
            sleep_until_ended(std::exchange(request_, nullptr));
        for (const auto &[dense, tensors] : std::exchange(deliveries_, {}))
            for_each_part(dense, tensors, [](auto part, auto tensor) { tensor.copy_(part); });
    }

    void run()
    {
        start();
        finish();
    }

    const Communicator &comm;

  private:
    bool serves_as_is(const Tensors &tensors) const
    {
        return tensors.size() == 1 && is_dense(tensors[0]);
    }

    template <typename Visit>
    static void for_each_part(const at::Tensor &packed, const Tensors &tensors, Visit visit)
    {
        // It may write to any tensor: a leaf that needs a gradient, an inference tensor.
        c10::InferenceMode inference;
        int64_t offset = 0;
        for (const auto &tensor : tensors) {
            visit(packed.view(-1).narrow(0, offset, tensor.numel()).view(tensor.sizes()), tensor);
            offset += tensor.numel();
        }
    }

    c10::Device home_;
    bool blocking_;
    Tensors held_;
    std::vector<Counts> arrays_;
    std::vector<std::function<infinicclResult_t(void *stream)>> calls_;
    std::vector<std::pair<at::Tensor, Tensors>> deliveries_;
    infinicclRequest_t request_ = nullptr;
};

} // namespace infiniccl
