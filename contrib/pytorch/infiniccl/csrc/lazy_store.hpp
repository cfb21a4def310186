// A client of a TCPStore that connects at first use, so that a group can shrink without reaching
// it.
#pragma once

#include <mutex>

#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "communicator.hpp"

namespace infiniccl
{

class LazyStore : public c10d::Store
{
    using Bytes = std::vector<uint8_t>;
    using Keys = std::vector<std::string>;

  public:
    LazyStore(std::string host, uint16_t port, Timeout timeout)
        : c10d::Store(timeout), host_(std::move(host)), port_(port)
    {
    }

    infiniccl::Store clone() override
    {
        return c10::make_intrusive<LazyStore>(host_, port_, timeout_);
    }

    void set(const std::string &key, const Bytes &value) override
    {
        client().set(key, value);
    }

    Bytes compareSet(const std::string &key, const Bytes &expected, const Bytes &value) override
    {
        return client().compareSet(key, expected, value);
    }

    Bytes get(const std::string &key) override
    {
        wait({key});
        return client().get(key);
    }

    int64_t add(const std::string &key, int64_t value) override
    {
        return client().add(key, value);
    }

    bool deleteKey(const std::string &key) override
    {
        return client().deleteKey(key);
    }

    bool check(const Keys &keys) override
    {
        return client().check(keys);
    }

    int64_t getNumKeys() override
    {
        return client().getNumKeys();
    }

    void wait(const Keys &keys) override
    {
        wait(keys, timeout_);
    }

    void wait(const Keys &keys, const Timeout &timeout) override
    {
        client().wait(keys, timeout);
    }

  private:
    // The server was listening before its address was given out, so there is no start to wait for.
    static constexpr Timeout CONNECTING{10000};

    c10d::Store &client()
    {
        std::lock_guard lock(mutex_);
        if (!client_) {
            c10d::TCPStoreOptions options;
            options.port = port_;
            options.waitWorkers = false;
            options.timeout = CONNECTING;
            client_ = c10::make_intrusive<c10d::TCPStore>(host_, options);
            client_->setTimeout(timeout_);
        }
        return *client_;
    }

    const std::string host_;
    const uint16_t port_;
    std::mutex mutex_;
    infiniccl::Store client_;
};

} // namespace infiniccl
