// Keeps calls in order, from the caller to the end of their futures' callbacks.
//
// A call that finds the queue empty is posted by its caller, and the library's progress thread
// carries it on. The queue's worker sleeps until it has ended, delivers its results, runs its
// callbacks, and posts the next. Callbacks cannot run on the progress thread, since they take the
// GIL and may wait. A call that a callback makes comes right after the call that the callback
// follows: that is the one place which is the same on all ranks.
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
    }

    // Only a call that is not blocking leaves its error to the work.
    void submit(const c10::intrusive_ptr<Work> &work, Job job, Mode mode)
    {
        if (Worker::current == &worker_) {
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
    // The call still counts while its callbacks run. Without any, it is gone by the time that its
    // waiter makes the next.
    void retire(Work &work, std::exception_ptr error)
    {
        std::unique_lock lock(mutex_);
        if (work.end(std::move(error))) {
            lock.unlock();
            work.complete_futures();
            lock.lock();
        }
        calls_--;
        retired_.notify_all();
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
        auto call = std::make_shared<Call>(comm_, work->device, false);
        if (posts) {
            bool has_ended = false;
            auto error = work->attempt([&] {
                job(*call);
                if ((has_ended = call->start()))
                    call->finish();
            });
            if (error || has_ended)
                return retire(*work, error);
            job = nullptr;
        }
        worker_.push([this, work, call, job = std::move(job)] {
            retire(*work, work->attempt([&] {
                if (job) {
                    job(*call);
                    call->start();
                }
                call->finish();
            }));
        });
    }

    const Communicator &comm_;
    std::mutex posting_; // keeps the order of threads that submit at once
    mutable std::mutex mutex_;
    std::condition_variable retired_;
    int calls_ = 0;
    Worker worker_;
};

} // namespace infiniccl
