// The latest calls, for the flight recorder of a PyTorch that lets no plugin write to its own.
#pragma once

#include <deque>

#include <c10/util/ApproximateClock.h>

#include "work.hpp"

namespace infiniccl
{

class Recorder
{
  public:
    struct Shapes {
        std::vector<std::vector<int64_t>> sizes;
        std::vector<const char *> types;

        explicit Shapes(const Tensors &tensors)
        {
            for (const auto &tensor : tensors) {
                sizes.push_back(tensor.sizes().vec());
                types.push_back(c10::toString(tensor.scalar_type()));
            }
        }
    };

    struct Entry {
        std::string group, description, name;
        uint64_t collectives, messages; // of the group so far
        bool is_message;
        Shapes inputs, outputs;
        std::shared_ptr<const std::atomic<bool>> succeeded;
        int64_t time_ns = c10::getTime();
        uint64_t id = 0;
    };

    static Recorder &instance()
    {
        static Recorder &one = *new Recorder;
        return one;
    }

    void add(Entry entry)
    {
        std::lock_guard lock(mutex_);
        entry.id = added_++;
        entries_.push_back(std::move(entry));
        if (entries_.size() > capacity)
            entries_.pop_front();
    }

    std::deque<Entry> entries()
    {
        std::lock_guard lock(mutex_);
        return entries_;
    }

    std::atomic<size_t> capacity = 0;

  private:
    std::mutex mutex_;
    std::deque<Entry> entries_;
    uint64_t added_ = 0;
};

} // namespace infiniccl
