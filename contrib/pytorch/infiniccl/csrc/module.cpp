// The Python module, and all that touches the interpreter. It is the only translation unit, since
// PyTorch's headers take most of the time to compile.
#include <pybind11/chrono.h>
#include <torch/csrc/utils/pybind.h>

#include "backend.hpp"
#include "lazy_store.hpp"

namespace infiniccl
{

void without_gil(const std::function<void()> &wait)
{
    std::optional<py::gil_scoped_release> released;
    if (Py_IsInitialized() && PyGILState_Check())
        released.emplace();
    wait();
}

void *ask_for_native_stream(c10::Device device)
{
    py::gil_scoped_acquire gil;
    py::object handle = py::module_::import("infiniccl.devices").attr("native_stream")(device);
    return PyLong_AsVoidPtr(handle.ptr());
}

// With the names of PyTorch's own entries.
py::list recorded_calls()
{
    using namespace py::literals;
    py::list calls;
    for (const Recorder::Entry &entry : Recorder::instance().entries())
        calls.append(py::dict(
            "record_id"_a = entry.id, "process_group"_a = std::pair(entry.group, entry.description),
            "profiling_name"_a = entry.name, "collective_seq_id"_a = entry.collectives,
            "p2p_seq_id"_a = entry.messages, "is_p2p"_a = entry.is_message,
            "input_sizes"_a = entry.inputs.sizes, "input_dtypes"_a = entry.inputs.types,
            "output_sizes"_a = entry.outputs.sizes, "output_dtypes"_a = entry.outputs.types,
            "time_created_ns"_a = entry.time_ns, "retired"_a = entry.succeeded->load()));
    return calls;
}

} // namespace infiniccl

PYBIND11_MODULE(_backend, module)
{
    using infiniccl::Backend, infiniccl::Timeout;
    const py::call_guard<py::gil_scoped_release> waits;
    py::class_<Backend, c10d::Backend, c10::intrusive_ptr<Backend>>(module, "Backend")
        .def(py::init([](const infiniccl::Store &store, int rank, int size, Timeout timeout,
                         c10::Device device, bool is_guess, const std::string &name,
                         const Backend *watched) {
            py::gil_scoped_release released;
            return c10::make_intrusive<Backend>(store, rank, size, timeout, device, is_guess, name,
                                                watched);
        }))
        .def(
            "set_option",
            [](Backend &backend, const std::string &name, const std::string &value) {
                backend.group->set_option(name, value);
            },
            waits)
        .def("set_store", [](Backend &backend,
                             const infiniccl::Store &store) { backend.group->set_store(store); })
        .def("original_ranks",
             [](Backend &backend) {
                 backend.group->check_open();
                 return backend.group->comm.original_ranks();
             })
        .def(
            "check_health", [](Backend &backend) { backend.group->check_health(); }, waits)
        .def(
            "check_calls", [](Backend &backend) { backend.group->check_calls(); }, waits)
        .def(
            "close_messages",
            [](Backend &backend) { backend.group->messages->close(infiniccl::CLOSED); }, waits)
        .def(
            "has_lost_ranks", [](Backend &backend) { return backend.group->has_lost_ranks(); },
            waits)
        .def(
            "without_lost_ranks",
            [](Backend &backend) {
                return c10::make_intrusive<Backend>(backend.group->shrink(),
                                                    backend.getBackendName());
            },
            waits)
        .def("_set_default_timeout", &Backend::setTimeout)
        .def_property_readonly("options", &Backend::getBackendOptions)
        // For the ranks outside a new group, which we do not need.
        .def("perform_nocolor_split", [](Backend &, c10::Device) {});
    module.def("lazy_store", [](const std::string &host, uint16_t port, Timeout timeout) {
        return infiniccl::Store(c10::make_intrusive<infiniccl::LazyStore>(host, port, timeout));
    });
    module.def("close_all", &infiniccl::Group::close_all, waits);
    module.def("record_calls",
               [](size_t count) { infiniccl::Recorder::instance().capacity = count; });
    module.def("recorded_calls", &infiniccl::recorded_calls);
    module.def("mark_step", [] { infiniccl::check(ICCL(MarkStep)()); });
}
