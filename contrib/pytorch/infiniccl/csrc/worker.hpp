// A thread that runs tasks in order. It starts at first need.
#pragma once

#include <pthread.h>
#include <signal.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace infiniccl
{

class Worker
{
  public:
    // Not from one of its own tasks.
    ~Worker()
    {
        stop();
    }

    // Once the worker has stopped, the caller runs the task.
    void push(std::function<void()> task)
    {
        std::unique_lock lock(mutex_);
        if (stopping_) {
            lock.unlock();
            return task();
        }
        if (!thread_.joinable())
            thread_ = std::thread([this] { serve(); });
        tasks_.push_back(std::move(task));
        lock.unlock();
        changed_.notify_one();
    }

    // Returns when the tasks have run, unless it is called by one.
    void stop()
    {
        std::unique_lock lock(mutex_);
        stopping_ = true;
        std::thread thread = current == this ? std::thread() : std::move(thread_);
        lock.unlock();
        changed_.notify_one();
        if (thread.joinable())
            thread.join();
    }

    // The worker that this thread is, if any.
    static inline thread_local const Worker *current = nullptr;

  private:
    void serve()
    {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, nullptr);
        pthread_setname_np(pthread_self(), "iccl-torch");
        current = this;
        for (;;) {
            std::unique_lock lock(mutex_);
            changed_.wait(lock, [&] { return !tasks_.empty() || stopping_; });
            if (tasks_.empty())
                return;
            const std::function<void()> task = std::move(tasks_.front());
            tasks_.pop_front();
            lock.unlock();
            task();
        }
    }

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<std::function<void()>> tasks_;
    bool stopping_ = false;
    std::thread thread_;
};

} // namespace infiniccl
