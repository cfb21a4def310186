// A group's sends and receives, in any order and with tags. A message is a header and then its
// data.
#pragma once

#include <list>
#include <map>

#include "channel.hpp"
#include "queue.hpp"

namespace infiniccl
{

class Messages;

// A receive may be posted long before it is needed, so its clock starts at `wait`. One that times
// out fails with all of the group's other messages.
class Message : public Work
{
  public:
    static constexpr int ANY = -1;

    Message(std::weak_ptr<Messages> owner, int rank, Title title, const at::Tensor &tensor,
            std::optional<c10::Stream> side, int peer, int tag)
        : Work(rank, title, {tensor}, {tensor}, tensor.device(), side), tensor(tensor.detach()),
          peer(peer), tag(tag), owner_(std::move(owner))
    {
    }

    bool wait(Timeout timeout = kNoTimeout) override;

    int sourceRank() const override
    {
        return peer;
    }

    bool comes_from(int sender) const
    {
        return peer == sender || peer == ANY;
    }

    const at::Tensor tensor;
    std::atomic<int> peer;
    const int tag;

  private:
    std::weak_ptr<Messages> owner_;
};

class Messages : public std::enable_shared_from_this<Messages>
{
  public:
    Messages(Store store, const Communicator &parent) : rank_(parent.rank), size_(parent.size)
    {
        context_.store = std::move(store);
        context_.parent = parent;
    }

    c10::intrusive_ptr<Message> send(Title title, const at::Tensor &tensor, int peer, int tag)
    {
        std::unique_lock lock(mutex_);
        context_.check_open();
        Outbound &out =
            outbound_.try_emplace(peer, context_, rank_, peer, device_for(tensor)).first->second;
        lock.unlock();
        auto message = make(title, tensor, out.queue.side_streams, peer, tag);
        message->explain = [&out](const auto &error) { return out.channel.explain(error); };
        auto job = [&out, tensor = message->tensor, tag](Call &call) {
            out.channel.open();
            at::Tensor dense = call.source({tensor});
            Element element(dense);
            const size_t count = dense.numel() * element.scale;
            const Counts header = {static_cast<size_t>(tag), element.type, count, dense.nbytes()};
            call.add(ICCL(Send), call.keep(header), sizeof(Header), infinicclUInt8, 1);
            call.add(ICCL(Send), dense.const_data_ptr(), count, element.type, 1);
        };
        // A vendor's library may hold the thread that posts until the receiver comes.
        const bool quick = out.channel.is_open && out.channel.comm.device.is_cpu();
        out.queue.submit(message, job, quick ? Mode::posted : Mode::background);
        return message;
    }

    c10::intrusive_ptr<Message> receive(Title title, const at::Tensor &tensor, int peer, int tag)
    {
        std::unique_lock lock(mutex_);
        context_.check_open();
        SideStreams &streams =
            peer == Message::ANY ? any_source_ : inbound(peer, tensor).side_streams;
        auto message = make(title, tensor, streams, peer, tag);
        auto early = std::find_if(early_.begin(), early_.end(), [&](const Early &each) {
            return message->comes_from(each.sender) && tag == each.header.tag;
        });
        if (early != early_.end()) {
            const Early found = std::move(*early);
            early_.erase(early);
            lock.unlock();
            fill_from(*message, found);
            return message;
        }
        posted_.push_back(message);
        for (int sender : senders_of(*message))
            if (Inbound &in = inbound(sender, tensor);
                !in.error && !std::exchange(in.listens, true))
                in.worker.push([this, &in, sender] { listen(in, sender); });
        end_hopeless(lock);
        return message;
    }

    void set_name(const std::string &name)
    {
        std::lock_guard lock(context_.mutex);
        context_.name = name;
    }

    void set_parent(const Communicator &parent)
    {
        std::lock_guard lock(context_.mutex);
        context_.parent = parent;
    }

    // Before the first message.
    void set_store(const Store &store)
    {
        context_.store = store;
    }

    // Lets the sends end, and returns whether they have. A peer that has never received from this
    // rank gets only `patience`, since nothing would tell us that it has left.
    bool drain(Timeout limit, Timeout patience)
    {
        bool drained = true;
        std::unique_lock lock(mutex_);
        for (auto &[peer, out] : outbound_) {
            lock.unlock();
            drained &= out.queue.drain(patience) || (out.channel.is_open && out.queue.drain(limit));
            lock.lock();
        }
        return drained;
    }

    // Ends what is under way with `reason`, and closes the channels.
    void close(const std::string &reason)
    {
        std::unique_lock lock(mutex_);
        {
            std::lock_guard context_lock(context_.mutex);
            if (!context_.failure.empty())
                return;
            context_.failure = reason;
        }
        const auto posted = std::exchange(posted_, {});
        lock.unlock();
        for (const auto &message : posted)
            end(*message, message->attempt([&] { fail(reason); }));
        for (auto &[peer, out] : outbound_)
            out.channel.close(!out.queue.is_empty());
        for (auto &[peer, in] : inbound_)
            in.channel.close(in.is_receiving);
        for (auto &[peer, out] : outbound_)
            out.queue.stop();
        for (auto &[peer, in] : inbound_)
            in.worker.stop();
    }

    std::atomic<Timeout> timeout = kNoTimeout;

  private:
    struct Header {
        int64_t tag, type, count, bytes;
    };

    // One that was in the way of a message with another tag, and that no receive has asked for.
    struct Early {
        int sender;
        Header header;
        at::Tensor bytes;
    };

    struct Outbound {
        Outbound(ChannelContext &context, int sender, int receiver, c10::Device device)
            : channel(context, sender, receiver, true, device), queue(channel.comm)
        {
        }

        Channel channel;
        Queue queue;
    };

    struct Inbound {
        Inbound(ChannelContext &context, int sender, int receiver, c10::Device device)
            : channel(context, sender, receiver, false, device)
        {
        }

        Channel channel;
        SideStreams side_streams;
        std::exception_ptr error;
        bool listens = false;
        std::atomic<bool> is_receiving = false;
        Worker worker;
    };

    // A channel is on the device of its first message, unless that is the CPU.
    c10::Device device_for(const at::Tensor &tensor)
    {
        std::lock_guard lock(context_.mutex);
        return tensor.is_cpu() ? context_.parent.device : tensor.device();
    }

    Inbound &inbound(int sender, const at::Tensor &tensor)
    {
        return inbound_.try_emplace(sender, context_, sender, rank_, device_for(tensor))
            .first->second;
    }

    c10::intrusive_ptr<Message> make(Title title, const at::Tensor &tensor, SideStreams &streams,
                                     int peer, int tag)
    {
        return c10::make_intrusive<Message>(weak_from_this(), rank_, title, tensor,
                                            streams.on(tensor.device()), peer, tag);
    }

    std::vector<int> senders_of(const Message &message) const
    {
        if (message.peer != Message::ANY)
            return {message.peer};
        std::vector<int> others(size_);
        std::iota(others.begin(), others.end(), 0);
        others.erase(others.begin() + rank_);
        return others;
    }

    static void end(Message &message, std::exception_ptr error)
    {
        if (message.end(std::move(error)))
            message.complete_futures();
    }

    // Takes messages from `sender` for as long as a receive could want one.
    void listen(Inbound &in, int sender)
    {
        auto wanted = [&](const auto &message) { return message->comes_from(sender); };
        std::unique_lock lock(mutex_);
        while (!in.error && std::any_of(posted_.begin(), posted_.end(), wanted)) {
            in.is_receiving = true;
            lock.unlock();
            std::exception_ptr error;
            try {
                take(in, sender);
            } catch (...) {
                error = in.channel.explain(std::current_exception());
            }
            lock.lock();
            in.error = error;
        }
        in.listens = false;
        end_hopeless(lock);
    }

    void take(Inbound &in, int sender)
    {
        in.channel.open();
        Early next{sender, {}, {}};
        receive_into(in.channel, &next.header, sizeof next.header, infinicclUInt8);
        const Header &header = next.header;
        const auto type = static_cast<infinicclDataType_t>(header.type);

        std::unique_lock lock(mutex_);
        auto message = claim(sender, header.tag);
        lock.unlock();
        if (message) {
            // One that does not fit is still taken, so that the next can come.
            const at::Tensor room = room_for(*message, header);
            auto error = message->attempt([&] {
                const at::Tensor tensor =
                    room.defined() ? room : at::empty({header.bytes}, at::kByte);
                Call call(in.channel.comm, tensor.device(), false);
                call.add(ICCL(Recv), call.target({tensor}).data_ptr(), header.count, type, 0);
                call.run();
            });
            in.is_receiving = false;
            return end(*message, error ? in.channel.explain(error) : message->attempt([&] {
                check_room(room, *message, header);
            }));
        }
        next.bytes = at::empty({header.bytes}, at::kByte);
        receive_into(in.channel, next.bytes.data_ptr(), header.count, type);
        in.is_receiving = false;
        lock.lock();
        if (!(message = claim(sender, header.tag)))
            return early_.push_back(std::move(next));
        lock.unlock();
        fill_from(*message, next);
    }

    static void receive_into(const Channel &channel, void *host, size_t count,
                             infinicclDataType_t type)
    {
        Call call(channel.comm, c10::kCPU, false);
        call.add(ICCL(Recv), host, count, type, 0);
        call.run();
    }

    // Takes the oldest receive that matches. Whoever takes one ends it.
    c10::intrusive_ptr<Message> claim(int sender, int64_t tag)
    {
        auto found = std::find_if(posted_.begin(), posted_.end(), [&](const auto &message) {
            return message->comes_from(sender) && message->tag == tag;
        });
        if (found == posted_.end())
            return {};
        auto message = *found;
        posted_.erase(found);
        message->peer = sender;
        return message;
    }

    // As on gloo, a short message fills the start of a contiguous tensor. Undefined if it does not
    // fit.
    static at::Tensor room_for(const Message &message, const Header &header)
    {
        const at::Tensor &tensor = message.tensor;
        const int64_t count = header.bytes / tensor.element_size();
        if (header.bytes % tensor.element_size() || count > tensor.numel())
            return {};
        if (count == tensor.numel())
            return tensor;
        return tensor.is_contiguous() ? tensor.view(-1).narrow(0, 0, count) : at::Tensor();
    }

    static void check_room(const at::Tensor &room, const Message &message, const Header &header)
    {
        if (!room.defined())
            fail(c10::str("rank ", message.peer.load(), " sent ", header.bytes, " bytes with tag ",
                          header.tag, ", but the tensor that receives them has ",
                          message.tensor.nbytes()));
    }

    static void fill_from(Message &message, const Early &early)
    {
        message.peer = early.sender;
        end(message, message.attempt([&] {
            const at::Tensor tensor = room_for(message, early.header);
            check_room(tensor, message, early.header);
            c10::InferenceMode inference;
            tensor.copy_(at::from_blob(early.bytes.data_ptr(), tensor.sizes(), tensor.dtype()));
        }));
    }

    // Ends the receives whose message can no longer come. Releases the lock.
    void end_hopeless(std::unique_lock<std::mutex> &lock)
    {
        std::vector<std::pair<c10::intrusive_ptr<Message>, std::exception_ptr>> hopeless;
        posted_.remove_if([&](const auto &message) {
            std::exception_ptr error;
            for (int sender : senders_of(*message))
                if (!(error = inbound_.at(sender).error))
                    break;
            if (error)
                hopeless.emplace_back(message, error);
            return error != nullptr;
        });
        lock.unlock();
        for (const auto &[message, error] : hopeless)
            end(*message, error);
    }

    const int rank_, size_;
    ChannelContext context_;
    SideStreams any_source_;
    std::mutex mutex_; // over all below, and taken before the context's
    std::list<c10::intrusive_ptr<Message>> posted_;
    std::list<Early> early_;
    std::map<int, Outbound> outbound_;
    std::map<int, Inbound> inbound_;
};

inline bool Message::wait(Timeout timeout)
{
    if (const auto owner = owner_.lock()) {
        const Timeout limit = timeout > kNoTimeout ? timeout : owner->timeout.load();
        if (!ends_within(limit))
            owner->close(
                c10::str(retrieveOpType() == c10d::OpType::SEND ? "a send to " : "a receive from ",
                         peer == ANY ? "any rank" : c10::str("rank ", peer.load()), " with tag ",
                         tag, " has timed out after ", in_seconds(limit),
                         " s; check that the other side makes its call, or raise the time-out"));
    }
    return Work::wait();
}

} // namespace infiniccl
