// A device for PyTorch whose memory, streams and events are those of the Moore Threads stand-in.
//
// Copies to the device run late on the current stream. All other arithmetic goes through the CPU.
// Freed memory is overwritten as soon as a caching allocator could have handed it out again.
#include <cstring>
#include <functional>
#include <mutex>
#include <set>

#include <ATen/EmptyTensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/view_native.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/InferenceMode.h>

// musa.py loads the runtime first, with global symbols.
#pragma GCC visibility push(default)
extern "C" {
#include "tests/standins/standin.h"

int musaGetDeviceCount(int *count);
int musaMalloc(void **pointer, size_t bytes);
int musaStreamCreateWithFlags(void **stream, unsigned flags);
int musaStreamQuery(void *stream);
int musaStreamSynchronize(void *stream);
int musaStreamWaitEvent(void *stream, void *event, unsigned flags);
int musaEventCreateWithFlags(void **event, unsigned flags);
int musaEventDestroy(void *event);
int musaEventQuery(void *event);
int musaEventRecordWithFlags(void *event, void *stream, unsigned flags);
int musaEventSynchronize(void *event);
}
#pragma GCC visibility pop

#define MUSA(name, ...) TORCH_CHECK(musa##name(__VA_ARGS__) == 0, "musa" #name " has failed")

namespace
{

using c10::Device, c10::DeviceGuard, c10::DeviceIndex, c10::Stream, c10::StreamId;

constexpr auto TYPE = c10::DeviceType::PrivateUse1;
constexpr unsigned NON_BLOCKING = 1, NO_TIMING = 2;

std::mutex mutex; // over the handles, and the users of every block

// By id. The first is the default stream of whichever device is current.
auto &handles = *new std::vector<void *>{nullptr};

thread_local StreamId current_ids[std::numeric_limits<DeviceIndex>::max()];

Device resolved(Device device)
{
    return device.has_index() ? device : Device(TYPE, standin_current_device());
}

Stream current_stream(Device device)
{
    device = resolved(device);
    return Stream(Stream::UNSAFE, device, current_ids[device.index()]);
}

void *handle_of(StreamId id)
{
    std::lock_guard lock(mutex);
    return handles.at(id);
}

void launch(Stream stream, std::function<void()> kernel)
{
    using Kernel = decltype(kernel);
    auto run = [](void *argument) {
        (*std::unique_ptr<Kernel>(static_cast<Kernel *>(argument)))();
    };
    DeviceGuard guard(stream.device());
    standin_launch(handle_of(stream.id()), run, new Kernel(std::move(kernel)));
}

struct Block {
    void *address;
    size_t bytes;
    Stream owner;
    std::set<StreamId> users;

    // Its memory is never returned, as the runtime would wait for all streams, and hide faults.
    static void release(void *context)
    {
        const std::unique_ptr<Block> block(static_cast<Block *>(context));
        block->users.erase(block->owner.id());
        if (block->address && block->users.empty())
            launch(block->owner, [address = block->address, bytes = block->bytes] {
                std::memset(standin_reach(address, bytes), 0xff, bytes);
            });
    }

    static Block &of(const c10::DataPtr &pointer)
    {
        Block *block = pointer.cast_context<Block>(release);
        TORCH_CHECK(block, "this is not device memory");
        return *block;
    }
};

struct Allocator : c10::Allocator {
    c10::DataPtr allocate(size_t bytes) override
    {
        const Stream stream = current_stream(TYPE);
        void *address;
        MUSA(Malloc, &address, bytes);
        return {address, new Block{address, bytes, stream, {}}, Block::release, stream.device()};
    }

    void copy_data(void *to, const void *from, size_t bytes) const override
    {
        launch(current_stream(TYPE),
               [=] { std::memcpy(standin_reach(to, bytes), standin_reach(from, bytes), bytes); });
    }
} allocator;

struct Runtime : c10::impl::DeviceGuardImplInterface {
    c10::DeviceType type() const override
    {
        return TYPE;
    }

    DeviceIndex deviceCount() const noexcept override
    {
        int count;
        musaGetDeviceCount(&count);
        return count;
    }

    Device getDevice() const override
    {
        return resolved(TYPE);
    }

    void setDevice(Device device) const override
    {
        TORCH_CHECK(standin_select_device(resolved(device).index()), "there is no ", device);
    }

    void uncheckedSetDevice(Device device) const noexcept override
    {
        standin_select_device(device.index());
    }

    Device exchangeDevice(Device device) const override
    {
        const Device before = getDevice();
        setDevice(device);
        return before;
    }

    Stream getStream(Device device) const override
    {
        return current_stream(device);
    }

    Stream getNewStream(Device device, int) const override
    {
        DeviceGuard guard(device);
        void *handle;
        MUSA(StreamCreateWithFlags, &handle, NON_BLOCKING);
        std::lock_guard lock(mutex);
        handles.push_back(handle);
        return Stream(Stream::UNSAFE, getDevice(), handles.size() - 1);
    }

    Stream getStreamFromGlobalPool(Device device, bool) const override
    {
        return getNewStream(device, 0);
    }

    Stream exchangeStream(Stream stream) const override
    {
        const Stream before = current_stream(stream.device());
        current_ids[stream.device_index()] = stream.id();
        return before;
    }

    bool queryStream(const Stream &stream) const override
    {
        DeviceGuard guard(stream.device());
        return musaStreamQuery(handle_of(stream.id())) == 0;
    }

    void synchronizeStream(const Stream &stream) const override
    {
        DeviceGuard guard(stream.device());
        MUSA(StreamSynchronize, handle_of(stream.id()));
    }

    void synchronizeDevice(DeviceIndex index) const override
    {
        DeviceGuard guard(Device(TYPE, index));
        standin_synchronize();
    }

    void record(void **event, const Stream &stream, DeviceIndex, c10::EventFlag) const override
    {
        DeviceGuard guard(stream.device());
        if (!*event)
            MUSA(EventCreateWithFlags, event, NO_TIMING);
        MUSA(EventRecordWithFlags, *event, handle_of(stream.id()), 0);
    }

    void block(void *event, const Stream &stream) const override
    {
        DeviceGuard guard(stream.device());
        if (event)
            MUSA(StreamWaitEvent, handle_of(stream.id()), event, 0);
    }

    bool queryEvent(void *event) const override
    {
        return !event || musaEventQuery(event) == 0;
    }

    void synchronizeEvent(void *event) const override
    {
        if (event)
            MUSA(EventSynchronize, event);
    }

    void destroyEvent(void *event, DeviceIndex) const noexcept override
    {
        if (event)
            musaEventDestroy(event);
    }

    void recordDataPtrOnStream(const c10::DataPtr &pointer, const Stream &stream) const override
    {
        std::lock_guard lock(mutex);
        Block::of(pointer).users.insert(stream.id());
    }
};

// Autograd asks for these.
struct Hooks : at::PrivateUse1HooksInterface {
    bool isBuilt() const override
    {
        return true;
    }

    bool isAvailable() const override
    {
        return true;
    }

    bool hasPrimaryContext(DeviceIndex) const override
    {
        return true;
    }
};

constexpr c10::DispatchKeySet KEYS(c10::DispatchKey::PrivateUse1);

at::Tensor empty(c10::IntArrayRef sizes, std::optional<at::ScalarType> type,
                 std::optional<at::Layout>, std::optional<Device> device, std::optional<bool>,
                 std::optional<at::MemoryFormat> format)
{
    c10::OptionalDeviceGuard guard(device);
    return at::detail::empty_generic(sizes, &allocator, KEYS, c10::dtype_or_default(type), format);
}

at::Tensor empty_strided(c10::IntArrayRef sizes, c10::IntArrayRef strides,
                         std::optional<at::ScalarType> type, std::optional<at::Layout>,
                         std::optional<Device> device, std::optional<bool>)
{
    c10::OptionalDeviceGuard guard(device);
    return at::detail::empty_strided_generic(sizes, strides, &allocator, KEYS,
                                             c10::dtype_or_default(type));
}

// A host tensor over its contents. Like a kernel's argument, it does not keep them allocated.
at::Tensor contents(const at::Tensor &tensor)
{
    if (tensor.is_cpu())
        return tensor;
    return at::from_blob(standin_reach(tensor.const_data_ptr(), 0), tensor.sizes(),
                         tensor.strides(), tensor.dtype());
}

// Only a copy that leaves its device waits, and only for the current stream.
at::Tensor copy(const at::Tensor &from, const at::Tensor &to, bool)
{
    if (to.numel() == 0)
        return to;
    at::Tensor source = contents(from);
    if (from.device() != to.device()) {
        if (!from.is_cpu())
            current_stream(from.device()).synchronize();
        if (to.is_cpu())
            return to.copy_(source);
        source = source.clone();
    }
    launch(current_stream(to.device()), [source, target = contents(to)] {
        c10::InferenceMode inference;
        target.copy_(source);
    });
    return to;
}

// How the results of `on_the_cpu` come back.
at::Tensor copy_result(const at::Tensor &from, const at::Tensor &to)
{
    TORCH_CHECK(from.sizes() == to.sizes(), "this device cannot resize a tensor");
    return copy(from, to, false);
}

void on_the_cpu(const c10::OperatorHandle &op, torch::jit::Stack *stack)
{
    at::native::cpu_fallback(op, stack, true);
}

int64_t stream_handle(int64_t id)
{
    return reinterpret_cast<intptr_t>(handle_of(id));
}

std::vector<int64_t> users(const at::Tensor &tensor)
{
    std::lock_guard lock(mutex);
    const auto &ids = Block::of(tensor.storage().data_ptr()).users;
    return {ids.begin(), ids.end()};
}

} // namespace

C10_REGISTER_GUARD_IMPL(PrivateUse1, Runtime);

TORCH_LIBRARY(standin, library)
{
    c10::SetAllocator(TYPE, &allocator);
    at::RegisterPrivateUse1HooksInterface(new Hooks);
    library.def("stream_handle", stream_handle);
    library.def("users", users);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library)
{
    library.impl("empty.memory_format", empty);
    library.impl("empty_strided", empty_strided);
    library.impl("as_strided", at::native::as_strided_tensorimpl);
    library.impl("view", at::native::view);
    library.impl("_reshape_alias", at::native::_reshape_alias);
    library.impl("_copy_from", copy);
    library.impl("_copy_from_and_resize", copy_result);
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library)
{
    library.fallback(torch::CppFunction::makeFromBoxedFunction<on_the_cpu>());
}

// Older releases leave it to the device to let c10d's operators past autograd.
TORCH_LIBRARY_IMPL(_, AutogradPrivateUse1, library)
{
    constexpr auto KEY = c10::DispatchKey::AutogradPrivateUse1;
    if (!c10::Dispatcher::singleton().hasBackendFallbackForDispatchKey(KEY))
        library.fallback(torch::CppFunction::makeFallthrough());
}
