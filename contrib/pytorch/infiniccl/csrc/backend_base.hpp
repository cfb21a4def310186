// The part of the c10d Backend that all its calls share: its life, and how a call becomes a work.
#pragma once

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "group.hpp"
#include "recorder.hpp"

namespace infiniccl
{

// Runs `wait` without the GIL, which our threads may need in order to end.
inline void without_gil(const std::function<void()> &wait);

class BackendBase : public c10d::Backend
{
  protected:
    using Handle = c10::intrusive_ptr<c10d::Work>;
    using Type = c10d::OpType;
    using Collective = std::function<void(Call &, const Tensors &outputs, const Tensors &inputs)>;

  public:
    // `name` is what the script has asked for: gloo or nccl, under interception.
    BackendBase(const Store &store, int rank, int size, Timeout timeout, c10::Device device,
                bool is_guess, std::string name, const BackendBase *watched = nullptr)
        : c10d::Backend(rank, size), group(Group::join(store, rank, size, timeout, device, is_guess,
                                                       watched ? watched->group.get() : nullptr)),
          name_(std::move(name))
    {
    }

    BackendBase(std::shared_ptr<Group> joined, std::string name)
        : c10d::Backend(joined->comm.rank, joined->comm.size), group(std::move(joined)),
          name_(std::move(name))
    {
    }

    ~BackendBase() override
    {
        try {
            // A callback may have held the last reference, and its worker cannot wait for itself.
            if (Worker::current)
                std::thread([last = std::move(group)] { last->shut_down(); }).detach();
            else
                without_gil([&] { std::exchange(group, {})->shut_down(); });
        } catch (...) {
            // The group stays open until the process ends.
        }
    }

    const std::string getBackendName() const override
    {
        return name_;
    }

    // Calls need no batching to go on together, so this only gives them one work.
    void startCoalescing() override
    {
        coalesced_ = c10::make_intrusive<JointWork>();
    }

    Handle endCoalescing() override
    {
        return std::exchange(coalesced_, {});
    }

    void setSequenceNumberForGroup() override
    {
    }

    uint64_t getSequenceNumberForGroup() override
    {
        return collectives_;
    }

    c10d::ErrorType getError() override
    {
        infinicclResult_t error = infinicclInvalidUsage;
        ICCL(CommGetAsyncError)(group->comm.handle, &error);
        return error == infinicclSuccess       ? c10d::ErrorType::SUCCESS
               : error == infinicclRemoteError ? c10d::ErrorType::REMOTE_ERROR
                                               : c10d::ErrorType::COMM_ERROR;
    }

    void setTimeout(Timeout timeout)
    {
        without_gil([&] { group->set_timeout(timeout); });
    }

    c10::intrusive_ptr<Options> getBackendOptions()
    {
        return c10::make_intrusive<Options>(name_, group->timeout());
    }

    void shutdown() override
    {
        std::string failure;
        without_gil([&] { failure = group->shut_down(); });
        if (!failure.empty())
            fail(failure);
    }

    void abort() override
    {
        without_gil([&] { group->close(true); });
    }

    std::shared_ptr<Group> group;

  protected:
    std::string titled(const char *call)
    {
        // PyTorch describes a group after making it, and tells no backend.
        std::call_once(named_, [&] {
            group->check_open();
            const bool is_described = !pg_desc_.empty() && pg_desc_ != "undefined";
            group->set_name(is_described ? pg_desc_ : "group " + pg_uid_);
        });
        return name_ + ":" + call;
    }

    void note(const c10::intrusive_ptr<Work> &work, const std::string &title, const Tensors &inputs)
    {
        const bool is_message = c10d::isP2POp(work->retrieveOpType());
        ++(is_message ? messages_ : collectives_);
        if (coalesced_)
            coalesced_->parts.emplace_back(work);
        if (Recorder &recorder = Recorder::instance(); recorder.capacity)
            recorder.add({pg_uid_, pg_desc_, title, collectives_, messages_, is_message,
                          Recorder::Shapes(inputs), Recorder::Shapes(work->result()),
                          work->succeeded});
    }

    Handle submit(Type type, const char *call, Mode mode, const Tensors &outputs,
                  const Tensors &inputs, Collective collective)
    {
        group->check_open();
        const Tensors &some = inputs.empty() ? outputs : inputs;
        const c10::Device device = some.empty() ? c10::kCPU : some[0].device();
        const auto side =
            mode == Mode::blocking ? std::nullopt : group->queue.side_streams.on(device);
        const std::string title = titled(call);
        auto work = c10::make_intrusive<Work>(rank_, Title{type, title.c_str()}, outputs, inputs,
                                              device, side);
        note(work, title, inputs);
        group->settle_on(device);
        const bool is_later = mode != Mode::blocking;
        auto job = [collective = std::move(collective),
                    outputs = is_later ? aliases(outputs) : outputs,
                    inputs = is_later ? aliases(inputs) : inputs](Call &call) {
            collective(call, outputs, inputs);
        };
        group->queue.submit(work, std::move(job), mode);
        return work;
    }

    Handle message(Type type, const char *call, const Tensors &tensors, int peer, int tag)
    {
        checks::alike(tensors, checks::only(tensors));
        const std::string title = titled(call);
        const auto post = type == Type::SEND ? &Messages::send : &Messages::receive;
        auto work = (*group->messages.*post)({type, title.c_str()}, tensors[0], peer, tag);
        note(work, title, tensors);
        return work;
    }

    const std::string name_;
    std::once_flag named_;
    std::atomic<uint64_t> collectives_ = 0, messages_ = 0;
    c10::intrusive_ptr<JointWork> coalesced_;
};

} // namespace infiniccl
