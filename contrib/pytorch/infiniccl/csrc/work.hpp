// What the caller holds of a call.
#pragma once

#include <torch/csrc/distributed/c10d/Work.hpp>

#include "communicator.hpp"
#include "streams.hpp"

namespace infiniccl
{

using Future = c10::ivalue::Future;

// A call as the profiler shows it.
struct Title {
    c10d::OpType type;
    const char *name;
};

class Work;

// What a work knows of its queue, which it may outlive.
struct Order {
    std::atomic<uint64_t> submitted = 0;
    std::function<void(const Work &)> run_until_ended; // only for the queue's own worker

    // That of the queue whose worker this thread is.
    static inline thread_local const Order *current = nullptr;
};

class Work : public c10d::Work
{
  public:
    // With a `side` stream, the call runs there, after what the current stream holds now.
    Work(int rank, Title title, Tensors outputs, const Tensors &inputs, c10::Device device,
         std::optional<c10::Stream> side)
        : c10d::Work(rank, title.type, title.name, inputs), device(device),
          outputs_(std::move(outputs)), stream_(side), on_side_(side)
    {
        if (device.is_cpu())
            return;
        const c10::Stream current = current_stream(device);
        if (!side) {
            stream_ = current;
            return;
        }
        event_.emplace(device.type()).record(current);
        record_stream(outputs_, *side);
        record_stream(inputs, *side);
    }

    // Runs a part of the call on its stream, and returns what that has thrown.
    template <typename Part> std::exception_ptr attempt(Part part) noexcept
    {
        try {
            c10::OptionalStreamGuard guard(stream_);
            if (event_ && !std::exchange(has_begun_, true))
                event_->block(*stream_);
            part();
            return nullptr;
        } catch (...) {
            return std::current_exception();
        }
    }

    // Lets `wait` return. Returns whether there are futures, for `complete_futures`.
    bool end(std::exception_ptr error)
    {
        if (!error && on_side_)
            error = attempt([&] { event_->record(*stream_); });
        *succeeded = !error;
        finish(error && explain ? explain(error) : error);
        std::lock_guard lock(mutex_);
        has_ended_ = true;
        return future_ || outcome_;
    }

    // Runs their callbacks, which may take any time and make calls.
    void complete_futures()
    {
        std::unique_lock lock(mutex_);
        auto future = std::exchange(future_, {}), outcome = std::exchange(outcome_, {});
        lock.unlock();
        if (outcome)
            outcome->markCompleted(c10::IValue(static_cast<int64_t>(
                exception() ? c10d::WorkResult::COMM_ERROR : c10d::WorkResult::SUCCESS)));
        if (!future)
            return;
        auto error = exception();
        if (!error)
            error = attempt([&] { future->markCompleted(c10::IValue(outputs_)); });
        if (error)
            future->setErrorIfNeeded(error);
    }

    bool wait(Timeout timeout = kNoTimeout) override
    {
        if (!ends_within(timeout))
            fail(c10::str("Timed out waiting ", timeout.count(),
                          "ms: the call has not ended in that "
                          "time, and still runs"));
        if (auto error = exception())
            std::rethrow_exception(error);
        synchronize();
        return true;
    }

    bool ends_within(Timeout timeout)
    {
        if (order && order.get() == Order::current) // a callback waits for a later call
            order->run_until_ended(*this);
        std::unique_lock lock(mutex_);
        auto has_ended = [&] { return completed_; };
        if (bounded(timeout) > kNoTimeout)
            return cv_.wait_for(lock, timeout, has_ended);
        cv_.wait(lock, has_ended);
        return true;
    }

    void synchronize() override
    {
        if (on_side_ && ends_within(kNoTimeout))
            event_->block(current_stream(device));
        c10d::Work::synchronize();
    }

    bool isCompleted() override
    {
        return c10d::Work::isCompleted() && (!on_side_ || exception() || event_->query());
    }

    Tensors result() override
    {
        return outputs_;
    }

    c10::intrusive_ptr<Future> getFuture() override
    {
        if (order)
            submitted_before_future = order->submitted.load();
        std::vector<c10::Device> devices(device.is_cpu() ? 0 : 1, device);
        return future_in(future_, c10::ListType::ofTensors(), std::move(devices));
    }

    // The flight recorder learns from this one that the call has ended.
    c10::intrusive_ptr<Future> getFutureResult() override
    {
        return future_in(outcome_, c10::AnyEnumType::get(), {});
    }

    bool hasFutureResult() const // overrides from PyTorch 2.15
    {
        return true;
    }

    const c10::Device device;
    std::shared_ptr<Order> order;
    uint64_t place = 0; // in that order, from 1
    std::atomic<uint64_t> submitted_before_future = 0;
    const std::shared_ptr<std::atomic<bool>> succeeded = std::make_shared<std::atomic<bool>>(false);
    std::function<std::exception_ptr(const std::exception_ptr &)> explain;

  private:
    c10::intrusive_ptr<Future> future_in(c10::intrusive_ptr<Future> &slot, c10::TypePtr type,
                                         std::vector<c10::Device> devices)
    {
        auto made = c10::make_intrusive<Future>(std::move(type), std::move(devices));
        std::unique_lock lock(mutex_);
        if (slot)
            return slot;
        slot = made;
        const bool late = has_ended_;
        lock.unlock();
        if (late)
            complete_futures();
        return made;
    }

    const Tensors outputs_;
    std::optional<c10::Stream> stream_;
    const bool on_side_;
    std::optional<c10::Event> event_; // the caller's place in its stream, and then the call's end
    bool has_begun_ = false, has_ended_ = false;
    c10::intrusive_ptr<Future> future_, outcome_; // that have yet to be completed
};

// All that was posted between startCoalescing and endCoalescing.
class JointWork : public c10d::Work
{
  public:
    bool wait(Timeout timeout = kNoTimeout) override
    {
        for (const auto &part : parts)
            part->wait(timeout);
        return true;
    }

    bool isCompleted() override
    {
        return std::all_of(parts.begin(), parts.end(),
                           [](auto &part) { return part->isCompleted(); });
    }

    c10::intrusive_ptr<Future> getFuture() override
    {
        const auto type = c10::ListType::ofTensors();
        c10::List<c10::intrusive_ptr<Future>> futures(c10::FutureType::create(type));
        for (const auto &part : parts)
            futures.push_back(part->getFuture());
        auto join = [works = parts](Future &) {
            Tensors all;
            for (const auto &work : works) {
                work->wait();
                for (const auto &tensor : work->result())
                    all.push_back(tensor);
            }
            return c10::IValue(all);
        };
        return c10::collectAll(futures)->then(join, type);
    }

    std::vector<c10::intrusive_ptr<c10d::Work>> parts;
};

} // namespace infiniccl
