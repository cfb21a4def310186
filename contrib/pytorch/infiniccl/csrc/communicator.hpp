// A communicator, and how its ranks agree on a unique id through PyTorch's store.
#pragma once

#include <chrono>
#include <cstring>
#include <functional>
#include <optional>
#include <random>
#include <thread>

#include <c10/core/DeviceGuard.h>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>

#include "library.hpp"

namespace infiniccl
{

using Store = c10::intrusive_ptr<c10d::Store>;
using Timeout = std::chrono::milliseconds; // 0 for never

constexpr const char *CLOSED = "the process group was destroyed or aborted";

// Programs say "never" with thousands of days.
inline Timeout bounded(Timeout timeout)
{
    constexpr std::chrono::hours YEAR(365 * 24);
    return timeout > Timeout(0) && timeout <= YEAR ? timeout : Timeout(0);
}

inline double in_seconds(Timeout timeout)
{
    return std::chrono::duration<double>(timeout).count();
}

// The library refuses a handle that was destroyed, so a copy may outlive the communicator.
struct Communicator {
    infinicclComm_t handle = nullptr;
    int rank = 0, size = 0;
    c10::Device device = c10::kCPU;

    void set_option(const std::string &name, const std::string &value) const
    {
        check(ICCL(CommSetOption)(handle, name.c_str(), value.c_str()));
    }

    void set_timeout(Timeout timeout) const
    {
        check(ICCL(CommSetTimeout)(handle, bounded(timeout).count()));
    }

    void set_name(const std::string &name) const
    {
        check(ICCL(CommSetName)(handle, name.c_str()));
    }

    // From any thread: throws the failure that any rank has met, if one has.
    void check_health() const
    {
        infinicclResult_t error;
        check(ICCL(CommGetAsyncError)(handle, &error));
        check(error, handle);
    }

    // Of each rank, in the communicator that a rendezvous made.
    std::vector<int> original_ranks() const
    {
        std::vector<int> ranks(size);
        check(ICCL(CommOriginalRanks)(handle, ranks.data()));
        return ranks;
    }

    // Collective over the ranks that are left. Nothing if the library's backend cannot shrink.
    std::optional<Communicator> shrink() const
    {
        c10::DeviceGuard guard(device);
        Communicator rest{nullptr, 0, 0, device};
        const infinicclResult_t result = ICCL(CommShrink)(handle, &rest.handle);
        if (result == infinicclNotSupported)
            return std::nullopt;
        check(result);
        check(ICCL(CommUserRank)(rest.handle, &rest.rank));
        check(ICCL(CommCount)(rest.handle, &rest.size));
        return rest;
    }

    // Returns the failure of a call on a stream, if no later call has thrown it.
    std::string close(bool abort) const
    {
        const bool fine =
            !handle || (abort ? ICCL(CommAbort) : ICCL(CommDestroy))(handle) == infinicclSuccess;
        return fine ? "" : last_error();
    }
};

// A store outlives its groups, and under torchrun its workers too, so it may hold what an earlier
// rendezvous left. Rank 0 therefore opens each one under a fresh name, and publishes an id only
// once all the others have signed in under that name. Everyone polls, because a blocking `get`
// would shut the process's other threads out of the store.
class Rendezvous
{
  public:
    // `check_wanted` throws to end the wait.
    Rendezvous(Store store, int rank, int size, Timeout timeout, std::function<void()> check_wanted)
        : store_(std::move(store)), rank_(rank), size_(size), timeout_(timeout),
          check_wanted_(std::move(check_wanted))
    {
    }

    // The communicator is on `device` if the library has that, and otherwise on the CPU.
    Communicator join(const std::string &topic, c10::Device device, bool is_guess = false)
    {
        is_guess_ = is_guess;
        rank_ == 0 ? lead(topic) : follow(topic);
        infinicclUniqueId id{};
        store_->get_to_str(name_ + "/id").copy(id.internal, sizeof id.internal);
        c10::DeviceGuard guard(device);
        Communicator comm{nullptr, rank_, size_};
        check(ICCL(CommInitRank)(&comm.handle, size_, id, rank_));
        // News of a failure travels between nodes only where the communicator has been used.
        check(ICCL(Barrier)(comm.handle, nullptr));
        int index;
        check(ICCL(CommDevice)(comm.handle, &index));
        if (index >= 0)
            comm.device = device;
        return comm;
    }

    // After `join`: whether each rank has only guessed at its GPU.
    bool all_have_guessed() const
    {
        return is_guess_ && store_->add(name_ + "/guesses", 0) == size_;
    }

    // After `join`: a part of the store that no earlier rendezvous has used.
    Store fresh_store() const
    {
        return c10::make_intrusive<c10d::PrefixStore>(name_, store_);
    }

  private:
    void lead(const std::string &topic)
    {
        std::random_device random;
        name_ = c10::str(random(), "-", random(), "-", random());
        count_guess();
        store_->set(topic, name_);
        while (store_->add(name_ + "/count", 0) != size_ - 1)
            pause(true);
        infinicclUniqueId id;
        check(ICCL(GetUniqueId)(&id));
        store_->set(name_ + "/id", std::string(id.internal, sizeof id.internal));
    }

    void follow(const std::string &topic)
    {
        for (bool admitted = false;; pause(admitted)) {
            std::string latest = store_->check({topic}) ? store_->get_to_str(topic) : "";
            if (latest != name_) {
                name_ = latest;
                store_->set(c10::str(name_, "/rank", rank_), "here");
                count_guess();
                admitted = store_->add(name_ + "/count", 1) < size_;
            }
            if (admitted && store_->check({name_ + "/id"}))
                return;
        }
    }

    void count_guess()
    {
        if (is_guess_)
            store_->add(name_ + "/guesses", 1);
    }

    void pause(bool leader_is_here) const
    {
        using namespace std::chrono;
        auto waited = duration_cast<microseconds>(steady_clock::now() - start_);
        if (timeout_.count() && waited >= timeout_)
            fail(
                c10::str("rank ", leader_is_here ? first_absent() : 0, " of ", size_,
                         " has not joined the process group in ", in_seconds(timeout_),
                         " s; check that it runs and makes the same calls, or raise the time-out"));
        std::this_thread::sleep_for(std::min<microseconds>(500us + waited / 16, 200ms));
        check_wanted_();
    }

    int first_absent() const
    {
        for (int rank = 1; rank < size_; rank++)
            if (!store_->check({c10::str(name_, "/rank", rank)}))
                return rank;
        return 0;
    }

    Store store_;
    int rank_, size_;
    Timeout timeout_;
    std::function<void()> check_wanted_;
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
    std::string name_;
    bool is_guess_ = false;
};

} // namespace infiniccl
