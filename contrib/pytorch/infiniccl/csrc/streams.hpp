// Streams and events of any device that PyTorch has. All of it does nothing for the CPU.
#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <unordered_map>

#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "checks.hpp"

namespace infiniccl
{

inline c10::Stream current_stream(c10::Device device)
{
    return c10::impl::VirtualGuardImpl(device.type()).getStream(device);
}

// Asks Python for the vendor's handle of the current stream, which would take the vendor's headers.
inline void *ask_for_native_stream(c10::Device device);

inline void *native_stream(c10::Device device)
{
    static std::mutex mutex;
    static auto &known = *new std::unordered_map<c10::Stream, void *>;
    if (device.is_cpu())
        return nullptr;
    const c10::Stream stream = current_stream(device);
    std::unique_lock lock(mutex);
    if (auto found = known.find(stream); found != known.end())
        return found->second;
    lock.unlock(); // its holder must not wait for the GIL
    void *handle = ask_for_native_stream(device);
    lock.lock();
    return known[stream] = handle;
}

// The streams of asynchronous calls: one for each device, made at first need. They are of high
// priority, since futures' callbacks get theirs from the other pool and must not queue behind a
// send.
class SideStreams
{
  public:
    std::optional<c10::Stream> on(c10::Device device)
    {
        if (device.is_cpu())
            return std::nullopt;
        std::lock_guard lock(mutex_);
        auto found = streams_.find(device);
        if (found != streams_.end())
            return found->second;
        c10::Stream stream =
            c10::impl::VirtualGuardImpl(device.type()).getStreamFromGlobalPool(device, true);
        return streams_.emplace(device, stream).first->second;
    }

  private:
    std::mutex mutex_;
    std::unordered_map<c10::Device, c10::Stream> streams_;
};

// Keeps the allocator from reusing the tensors' memory before `side` is done with it.
inline void record_stream(const Tensors &tensors, c10::Stream side)
{
    c10::impl::VirtualGuardImpl device(side.device_type());
    for (const auto &tensor : tensors)
        for (const auto &part :
             tensor.is_sparse() ? Tensors{tensor._indices(), tensor._values()} : Tensors{tensor})
            device.recordDataPtrOnStream(part.storage().data_ptr(), side);
}

} // namespace infiniccl
