// A group's communicator, queue and messages, from its rendezvous to the end of the process.
#pragma once

#include <unistd.h>

#include "messages.hpp"

namespace infiniccl
{

class Group
{
  public:
    static std::shared_ptr<Group> join(const Store &store, int rank, int size, Timeout timeout,
                                       c10::Device device)
    {
        Rendezvous rendezvous(store, rank, size, bounded(timeout), [] {});
        const Communicator comm = rendezvous.join("rendezvous", device);
        auto group = std::make_shared<Group>(comm, rendezvous.fresh_store());
        group->set_timeout(timeout);
        std::lock_guard lock(open().mutex);
        open().groups.push_back(group);
        return group;
    }

    Group(const Communicator &comm, const Store &store)
        : comm(comm), store(store), queue(this->comm),
          messages(std::make_shared<Messages>(store, comm))
    {
    }

    void check_open() const
    {
        if (closed_)
            fail(CLOSED);
    }

    void set_name(const std::string &name) const
    {
        comm.set_name(name);
        messages->set_name(name);
    }

    // Collective, as is set_timeout.
    void set_option(const std::string &name, const std::string &value)
    {
        check_open();
        queue.drain(kNoTimeout);
        comm.set_option(name, value);
    }

    // Collectives get the longest that any rank asks for, as the library takes only one.
    void set_timeout(Timeout timeout)
    {
        check_open();
        queue.drain(kNoTimeout);
        uint64_t less_one = bounded(timeout).count() - 1; // so that 0, for never, is the largest
        check(ICCL(AllReduce)(&less_one, &less_one, 1, infinicclUInt64, infinicclMax, comm.handle,
                              nullptr));
        comm.set_option("timeout", c10::str(less_one + 1, "ms"));
        messages->timeout = bounded(timeout);
    }

    // Lets the collectives and sends that are under way end, for `limit` at most.
    void shut_down(Timeout limit = kNoTimeout)
    {
        if (closed_ || is_inherited())
            return;
        const bool drained = queue.drain(limit);
        messages->drain(limit > kNoTimeout ? limit : messages->timeout.load());
        close(!drained);
    }

    // A forked child, such as a data loader's, has the groups but not their threads, and is no
    // rank.
    void close(bool abort)
    {
        if (is_inherited() || closed_.exchange(true))
            return;
        messages->close(CLOSED);
        comm.close(abort);
        queue.stop();
        std::lock_guard lock(open().mutex);
        open().groups.remove_if([&](const auto &each) { return each.get() == this; });
    }

    bool is_inherited() const
    {
        return getpid() != owner_;
    }

    // No thread may still be in PyTorch or the library when the interpreter takes them apart.
    static void close_all(bool abort)
    {
        constexpr Timeout PATIENCE{5000}; // with calls that nobody has waited for
        std::unique_lock lock(open().mutex);
        const auto groups = open().groups;
        lock.unlock();
        for (auto group = groups.rbegin(); group != groups.rend(); ++group)
            abort ? (*group)->close(true) : (*group)->shut_down(PATIENCE);
    }

    const Communicator comm;
    const Store store;
    Queue queue;
    const std::shared_ptr<Messages> messages;

  private:
    struct Open {
        std::mutex mutex;
        std::list<std::shared_ptr<Group>> groups;
    };

    static Open &open()
    {
        static Open &all = *new Open;
        return all;
    }

    const pid_t owner_ = getpid();
    std::atomic<bool> closed_ = false;
};

} // namespace infiniccl
