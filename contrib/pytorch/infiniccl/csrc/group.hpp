// A group's communicator, queue and messages, from its rendezvous to the end of the process.
#pragma once

#include <unistd.h>

#include "messages.hpp"

namespace infiniccl
{

class Group
{
  public:
    // Stops waiting for the other ranks if `watched`, which may be null, fails.
    static std::shared_ptr<Group> join(const Store &store, int rank, int size, Timeout timeout,
                                       c10::Device device, bool is_guess, const Group *watched)
    {
        Rendezvous rendezvous(store, rank, size, bounded(timeout), [=] {
            if (watched)
                watched->comm.check_health();
        });
        const Communicator comm = rendezvous.join("rendezvous", device, is_guess);
        auto group = std::make_shared<Group>(comm, rendezvous.fresh_store());
        group->may_move_ = rendezvous.all_have_guessed();
        return opened(std::move(group), timeout);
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

    void set_name(const std::string &name)
    {
        comm.set_name(name_ = name);
        messages->set_name(name);
    }

    // Collective.
    void set_option(const std::string &name, const std::string &value)
    {
        check_open();
        queue.drain(kNoTimeout);
        comm.set_option(name, value);
        options_.emplace_back(name, value);
    }

    void set_timeout(Timeout timeout)
    {
        check_open();
        comm.set_timeout(timeout);
        messages->timeout = bounded(timeout);
    }

    Timeout timeout() const
    {
        return messages->timeout;
    }

    // Before each collective. Where all ranks have guessed at their GPU, the first one on device
    // tensors shows whether they were right. If one was not, the group gets another communicator.
    void settle_on(c10::Device device)
    {
        if (device.is_cpu() || !may_move_.exchange(false))
            return;
        queue.drain(kNoTimeout);
        // Not a reduction, which would set the vendor's library to work on the wrong GPUs.
        if (!comm.device.is_cpu() && device != comm.device)
            store->add("wrong guesses", 1);
        check(ICCL(Barrier)(comm.handle, nullptr));
        if (store->add("wrong guesses", 0) == 0)
            return;
        Rendezvous rendezvous(store, comm.rank, comm.size, timeout(), [&] { check_open(); });
        const Communicator left = std::exchange(comm, rendezvous.join("move", device));
        messages->set_parent(comm);
        left.close(false);
        comm.set_name(name_);
        comm.set_timeout(timeout());
        for (const auto &[name, value] : options_)
            comm.set_option(name, value);
    }

    void set_store(const Store &another)
    {
        messages->set_store(store = another);
    }

    void check_health() const
    {
        if (!closed_)
            comm.check_health();
    }

    // Lets the collectives that are under way end, and throws if the group has failed.
    void check_calls()
    {
        queue.drain(kNoTimeout);
        check_health();
    }

    // Collective over the ranks that are left, which all get the same answer: whether a rank is
    // lost. If none is, the group goes on. Otherwise only `shrink` is of use.
    bool has_lost_ranks()
    {
        if (!call_roll())
            return false;
        if (rest_->size < comm.size)
            return true;
        const Communicator left = std::exchange(comm, *std::exchange(rest_, {}));
        messages->set_parent(comm);
        left.close(false);
        comm.set_name(name_);
        comm.set_timeout(timeout());
        return false;
    }

    // Collective over the ranks that are left. Closes this group, and returns theirs.
    std::shared_ptr<Group> shrink()
    {
        messages->close(CLOSED);
        if (!call_roll())
            fail("a process group that runs on an MPI cannot shrink; use --iccl-backend=native");
        auto group = std::make_shared<Group>(*std::exchange(rest_, {}), store);
        group->options_ = options_;
        close(false);
        return opened(std::move(group), timeout());
    }

    // Lets the collectives and sends that are under way end, for `limit` at most.
    std::string shut_down(Timeout limit = kNoTimeout)
    {
        if (closed_ || is_inherited())
            return {};
        const bool drained = queue.drain(limit);
        return close(!messages->drain(limit > kNoTimeout ? limit : timeout(), PATIENCE) ||
                     !drained);
    }

    // A forked child, such as a data loader's, has the groups but not their threads, and is no
    // rank. Returns what Communicator::close does.
    std::string close(bool abort)
    {
        if (is_inherited() || closed_.exchange(true))
            return {};
        messages->close(CLOSED);
        std::string failure = comm.close(abort);
        if (rest_)
            rest_->close(true);
        queue.stop();
        std::lock_guard lock(open().mutex);
        open().groups.remove_if([&](const auto &each) { return each.get() == this; });
        return failure;
    }

    bool is_inherited() const
    {
        return getpid() != owner_;
    }

    // No thread may still be in PyTorch or the library when the interpreter takes them apart.
    static void close_all(bool abort)
    {
        std::unique_lock lock(open().mutex);
        const auto groups = open().groups;
        lock.unlock();
        for (auto group = groups.rbegin(); group != groups.rend(); ++group)
            abort ? (*group)->close(true) : (*group)->shut_down(PATIENCE);
    }

    Communicator comm;
    Store store;
    Queue queue;
    const std::shared_ptr<Messages> messages;

  private:
    static constexpr Timeout PATIENCE{5000}; // with calls that nobody has waited for

    struct Open {
        std::mutex mutex;
        std::list<std::shared_ptr<Group>> groups;
    };

    static Open &open()
    {
        static Open &all = *new Open;
        return all;
    }

    static std::shared_ptr<Group> opened(std::shared_ptr<Group> group, Timeout timeout)
    {
        group->set_timeout(timeout);
        std::lock_guard lock(open().mutex);
        return open().groups.emplace_back(std::move(group));
    }

    // Sets `rest_`, unless the library's backend cannot shrink.
    bool call_roll()
    {
        check_open();
        queue.drain(kNoTimeout);
        if (!rest_)
            rest_ = comm.shrink();
        return rest_.has_value();
    }

    const pid_t owner_ = getpid();
    std::optional<Communicator> rest_; // of the ranks that are left
    std::atomic<bool> closed_ = false, may_move_ = false;
    std::string name_;
    std::vector<std::pair<std::string, std::string>> options_;
};

// For the length of a call that has a time-out of its own.
class LongerTimeout
{
  public:
    LongerTimeout(Group &group, Timeout timeout) : group_(group)
    {
        group.check_open();
        if (group.timeout() > kNoTimeout && timeout > group.timeout())
            group.comm.set_timeout(timeout);
    }

    ~LongerTimeout()
    {
        try {
            group_.set_timeout(group_.timeout());
        } catch (...) {
            // The call has failed, and closed the group.
        }
    }

  private:
    Group &group_;
};

} // namespace infiniccl
