// Keeps calls in order, from the caller to the end of their futures' callbacks.
//
// A call that finds the queue empty is posted by its caller, and the library's progress thread
// carries it on. The queue's worker sleeps until it has ended, delivers its results, runs its
// callbacks, and posts the next. Callbacks cannot run on the progress thread, since they take the
// GIL and may wait.
//
// A callback may make calls. On a rank where its call has ended early, the program's own thread
// runs it, just after taking the future. So the worker puts them at that place too: after all that
// had been submitted when the future was taken.
#pragma once

#include "call.hpp"
#include "work.hpp"
#include "worker.hpp"

namespace infiniccl
{

// Adds the library's calls.
using Job = std::function<void(Call &)>;

enum class Mode {
    blocking,   // the caller waits
    posted,     // the caller may post it
    background, // the job itself waits for other ranks, so only the worker may run it
};

class Queue
{
  public:
    explicit Queue(const Communicator &comm) : comm_(comm)
    {
        order_->run_until_ended = [this](const Work &work) { run_up_to(work.place); };
    }

    // Only a call that is not blocking leaves its error to the work.
    void submit(const c10::intrusive_ptr<Work> &work, Job job, Mode mode)
    {
        if (Worker::current == &worker_) {
            run_up_to(place_of_callback_);
            run_here(*work, job, false);
        } else if (mode == Mode::blocking && is_empty()) {
            run_here(*work, job, true);
        } else {
            enqueue(work, std::move(job), mode == Mode::posted);
        }
        if (mode == Mode::blocking)
            work->wait();
    }

    // Returns whether it became empty in time.
    bool drain(Timeout timeout)
    {
        if (Worker::current == &worker_)
            return false;
        std::unique_lock lock(mutex_);
        auto empty = [&] { return calls_ == 0; };
        if (timeout > kNoTimeout)
            return retired_.wait_for(lock, timeout, empty);
        retired_.wait(lock, empty);
        return true;
    }

    bool is_empty() const
    {
        std::lock_guard lock(mutex_);
        return calls_ == 0;
    }

    // Returns when the queued calls have ended, which closing the communicator hastens.
    void stop()
    {
        worker_.stop();
    }

    SideStreams side_streams;

  private:
    struct Entry {
        c10::intrusive_ptr<Work> work;
        std::unique_ptr<Call> call;
        Job job; // unless it has been posted
    };

    // A call still counts while its callbacks run. Without any, it is gone by the time that its
    // waiter makes the next.
    void retire(const c10::intrusive_ptr<Work> &work, std::exception_ptr error)
    {
        std::lock_guard lock(mutex_);
        if (work->end(std::move(error)))
            return with_futures_.push_back(work);
        calls_--;
        retired_.notify_all();
    }

    void run_up_to(uint64_t place)
    {
        for (;;) {
            std::unique_lock lock(mutex_);
            if (entries_.empty() || entries_.front().work->place > place)
                return;
            const Entry entry = std::move(entries_.front());
            entries_.pop_front();
            lock.unlock();
            retire(entry.work, entry.work->attempt([&] {
                if (entry.job) {
                    entry.job(*entry.call);
                    entry.call->start();
                }
                entry.call->finish();
            }));
        }
    }

    // The worker's task for one call, which a callback may have run already.
    void serve(uint64_t place)
    {
        if (Worker::current == &worker_)
            Order::current = order_.get();
        run_up_to(place);
        for (;;) {
            std::unique_lock lock(mutex_);
            if (with_futures_.empty())
                return;
            const auto work = std::move(with_futures_.front());
            with_futures_.pop_front();
            lock.unlock();
            place_of_callback_ = work->submitted_before_future.load();
            work->complete_futures();
            lock.lock();
            calls_--;
            retired_.notify_all();
            lock.unlock(); // before the work goes, whose tensors may need the GIL
        }
    }

    void run_here(Work &work, const Job &job, bool blocking)
    {
        Call call(comm_, work.device, blocking);
        work.end(work.attempt([&] {
            job(call);
            call.run();
        }));
    }

    void enqueue(const c10::intrusive_ptr<Work> &work, Job job, bool may_post)
    {
        std::lock_guard posting(posting_);
        std::unique_lock lock(mutex_);
        const bool posts = calls_++ == 0 && may_post;
        lock.unlock();
        auto call = std::make_unique<Call>(comm_, work->device, false);
        if (posts) {
            bool has_ended = false;
            auto error = work->attempt([&] {
                job(*call);
                if ((has_ended = call->start()))
                    call->finish();
            });
            if (error || has_ended)
                return retire(work, error);
            job = nullptr;
        }
        work->order = order_;
        work->place = ++order_->submitted;
        lock.lock();
        entries_.push_back({work, std::move(call), std::move(job)});
        lock.unlock();
        worker_.push([this, place = work->place] { serve(place); });
    }

    const Communicator &comm_;
    std::mutex posting_; // keeps the order of threads that submit at once
    mutable std::mutex mutex_;
    std::condition_variable retired_;
    int calls_ = 0;
    std::deque<Entry> entries_;
    std::deque<c10::intrusive_ptr<Work>> with_futures_; // that have ended
    std::atomic<uint64_t> place_of_callback_ = 0;
    const std::shared_ptr<Order> order_ = std::make_shared<Order>();
    Worker worker_;
};

} // namespace infiniccl
