// One direction between two ranks of a group: a communicator of two, made at first need.
//
// PyTorch's messages have tags, may come from any rank, and time out only from `wait`. The
// library's are in order, and share their communicator's time-out and errors. So they stay off the
// group's communicator, as they do on PyTorch's nccl backend.
#pragma once

#include <atomic>
#include <mutex>

#include <torch/csrc/distributed/c10d/Work.hpp>

#include "communicator.hpp"

namespace infiniccl
{

// What a group's channels share.
struct ChannelContext {
    Store store;
    std::mutex mutex; // over all below
    Communicator parent;
    std::string name;
    std::string failure; // not empty once the channels are closed

    void check_open()
    {
        std::lock_guard lock(mutex);
        if (!failure.empty())
            fail(failure);
    }
};

class Channel
{
  public:
    Channel(ChannelContext &context, int sender, int receiver, bool sends, c10::Device device)
        : context_(context), sender_(sender), receiver_(receiver), sends_(sends), device_(device)
    {
    }

    // Waits for the other end, the first time.
    void open()
    {
        context_.check_open();
        if (is_open)
            return;
        const std::string route = c10::str(sender_, ">", receiver_);
        auto check_wanted = [&] {
            context_.check_open();
            std::lock_guard lock(context_.mutex);
            context_.parent.check_health();
        };
        check_wanted(); // a connection to a lost rank's store would be tried until it times out
        Rendezvous rendezvous(own_connection(), sends_ ? 0 : 1, 2, kNoTimeout, check_wanted);
        const Communicator made = rendezvous.join(route, device_);
        std::unique_lock lock(context_.mutex);
        comm = made;
        if (!context_.failure.empty())
            comm.close(true);
        const std::string name = context_.name;
        lock.unlock();
        comm.set_name(name + " " + route);
        comm.set_timeout(kNoTimeout);
        is_open = true;
    }

    // The library's message counts ranks within the channel.
    std::exception_ptr explain(const std::exception_ptr &error)
    {
        try {
            context_.check_open();
            try {
                std::rethrow_exception(error);
            } catch (const c10::Error &cause) {
                fail(c10::str("from rank ", sender_, " to rank ", receiver_,
                              is_open ? ", in a communicator where they are ranks 0 and 1: " : ": ",
                              cause.what_without_backtrace()));
            }
        } catch (...) {
            return std::current_exception();
        }
    }

    // After the context's failure is set. After a Destroy, what was sent can still be received.
    void close(bool abort)
    {
        std::unique_lock lock(context_.mutex);
        const Communicator made = comm;
        lock.unlock();
        made.close(abort);
    }

    Communicator comm;
    std::atomic<bool> is_open = false;

  private:
    // The program may be blocked on the store's, for a key that is set once the message has come.
    Store own_connection() const
    {
        try {
            return context_.store->clone();
        } catch (const std::exception &) { // a store of the program's own may lack it
            return context_.store;
        }
    }

    ChannelContext &context_;
    const int sender_, receiver_;
    const bool sends_;
    const c10::Device device_;
};

} // namespace infiniccl
