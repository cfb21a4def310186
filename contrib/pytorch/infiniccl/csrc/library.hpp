// libinfiniccl, loaded at run time: the package can be built where the library is not.
#pragma once

#include <dlfcn.h>

#include <future>
#include <string>

#include <c10/util/Exception.h>
#include <infiniccl/infiniccl.h>

namespace infiniccl
{

[[noreturn]] inline void fail(const std::string &message)
{
    C10_THROW_ERROR(DistBackendError, message);
}

inline void *find_function(const char *name)
{
    // Not RTLD_GLOBAL, where its MPI_Init would come before the MPI's.
    void *library = dlopen("libinfiniccl.so.0", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        fail(c10::str("cannot load InfiniCCL (", dlerror(), "); install it, or add the folder ",
                      "that holds libinfiniccl.so.0 to LD_LIBRARY_PATH"));
    void *function = dlsym(library, name);
    if (!function)
        fail(c10::str("InfiniCCL is older than its PyTorch package (", dlerror(), "); upgrade it"));
    return function;
}

// ICCL(Send) is infinicclSend.
#define ICCL(name)                                                                 \
    ([] {                                                                          \
        static const auto function = reinterpret_cast<decltype(&infiniccl##name)>( \
            ::infiniccl::find_function("infiniccl" #name));                        \
        return function;                                                           \
    }())

inline std::string last_error(infinicclComm_t comm = nullptr)
{
    std::string message = ICCL(GetLastError)(comm);
    if (message.find("raise --iccl-timeout") != std::string::npos)
        message += ", or the timeout that the script gives its process group";
    return message;
}

inline void check(infinicclResult_t result, infinicclComm_t comm = nullptr)
{
    if (result != infinicclSuccess)
        fail(last_error(comm));
}

// Sleeps while the progress thread carries the request on. RequestWait would spin, and take the
// core from a backward pass.
inline void sleep_until_ended(infinicclRequest_t request)
{
    using Message = std::promise<std::string>;
    auto notify = [](void *argument, infinicclResult_t result) {
        Message message = std::move(*static_cast<Message *>(argument));
        message.set_value(result == infinicclSuccess ? "" : last_error());
    };
    Message message;
    auto ended = message.get_future();
    infinicclResult_t result = ICCL(RequestNotify)(request, notify, &message);
    if (result == infinicclNotSupported) // an MPI that lacks MPI_THREAD_MULTIPLE
        return check(ICCL(RequestWait)(request));
    check(result);
    if (std::string error = ended.get(); !error.empty())
        fail(error);
}

} // namespace infiniccl
