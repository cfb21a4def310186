// A barrier that names the ranks which are missing. Scripts match gloo's words, so these are the
// same.
#pragma once

#include "group.hpp"

namespace infiniccl
{

// Each rank signs in at the store, which rank 0 reads only if the barrier fails.
class MonitoredBarrier
{
  public:
    void pass(Group &group, const std::function<c10::intrusive_ptr<c10d::Work>()> &post_barrier,
              Timeout timeout, bool wait_all_ranks)
    {
        const int rank = group.comm.rank;
        const auto deadline = std::chrono::steady_clock::now() + timeout;
        group.store->set(key(rank), std::to_string(++passes_));
        try {
            post_barrier()->wait(rank == 0 ? std::max(timeout, Timeout(1)) : kNoTimeout);
        } catch (const c10::Error &cause) {
            if (rank != 0)
                fail(c10::str("Rank ", rank,
                              " successfully reached monitoredBarrier, but received "
                              "errors while waiting for send/recv from rank 0. Rank 0 names the "
                              "ranks that are missing. ",
                              cause.what_without_backtrace()));
            // A rank that has died ends the barrier early, when others may only be on their way.
            const bool early = std::chrono::steady_clock::now() < deadline;
            const std::string verdict = judge(group, timeout, wait_all_ranks || early);
            group.close(true);
            fail(early ? c10::str(verdict, ". ", cause.what_without_backtrace()) : verdict);
        }
    }

  private:
    static std::string key(int rank)
    {
        return c10::str("monitored/", rank);
    }

    std::string judge(const Group &group, Timeout timeout, bool name_all) const
    {
        std::vector<int> missing;
        for (int rank = 1; rank < group.comm.size && (name_all || missing.empty()); rank++)
            if (!group.store->check({key(rank)}) ||
                std::stoull(group.store->get_to_str(key(rank))) < passes_)
                missing.push_back(rank);
        if (missing.empty() || timeout == kNoTimeout)
            return c10::str("Rank 0 timed out in monitoredBarrier after ", timeout.count(), " ms");
        return c10::str(name_all ? "Ranks " : "Rank ", c10::Join(", ", missing),
                        " failed to pass monitoredBarrier in ", timeout.count(), " ms");
    }

    uint64_t passes_ = 0;
};

} // namespace infiniccl
