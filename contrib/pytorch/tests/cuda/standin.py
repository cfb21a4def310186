"""What the package uses of torch.cuda, on the stand-in runtime of tests/standins.

Its streams run late on threads of their own, and its memory faults when the host touches it.
"""

import contextlib
import ctypes
import os
import threading
from ctypes import byref, c_size_t, c_void_p

import torch

runtime = ctypes.CDLL(f"{os.environ['CUDA_HOME']}/lib64/libcudart.so.13")
current = threading.local()
ANY_DIRECTION, NON_BLOCKING, NO_TIMING = 4, 1, 2


def call(name, *arguments):
    assert getattr(runtime, f"cuda{name}")(*arguments) == 0, name


@contextlib.contextmanager
def device(chosen):
    before = runtime.standin_current_device()
    call("SetDevice", chosen.index)
    yield
    call("SetDevice", before)


class Event:
    def __init__(self):
        self.handle = c_void_p()
        call("EventCreateWithFlags", byref(self.handle), NO_TIMING)

    def query(self):
        return runtime.cudaEventQuery(self.handle) == 0


class Stream:
    def __init__(self, where):
        self.device, self.handle = where, c_void_p()
        with device(where):
            call("StreamCreateWithFlags", byref(self.handle), NON_BLOCKING)
        self.cuda_stream = self.handle.value

    def record_event(self):
        event = Event()
        call("EventRecord", event.handle, self.handle)
        return event

    def wait_event(self, event):
        call("StreamWaitEvent", self.handle, event.handle, 0)

    def dawdle(self):
        runtime.standin_launch(self.handle, ctypes.CDLL(None).usleep, c_void_p(50_000))

    def copy(self, to, source):
        addresses = c_void_p(to.data_ptr()), c_void_p(source.data_ptr())
        call("MemcpyAsync", *addresses, c_size_t(source.nbytes), ANY_DIRECTION, self.handle)

    def synchronize(self):
        call("StreamSynchronize", self.handle)


@contextlib.contextmanager
def stream(chosen):
    before, current.stream = getattr(current, "stream", None), chosen
    with device(chosen.device):
        yield
    current.stream = before


class DeviceTensor(torch.Tensor):
    is_cpu, is_cuda = False, True
    device = property(lambda self: self.where)
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __repr__(self):
        return f"a tensor on {self.where}"

    def record_stream(self, user):
        self.users.append(user)


def empty(count, where):
    address = c_void_p()
    with device(where):
        call("Malloc", byref(address), c_size_t(4 * count))
    memory = (ctypes.c_float * count).from_address(address.value)
    tensor = torch.frombuffer(memory, dtype=torch.float32).as_subclass(DeviceTensor)
    tensor.where, tensor.users = where, []
    return tensor


def install():
    cuda, future = torch.cuda, torch.futures.Future
    cuda.is_available, cuda.device_count = lambda: True, lambda: 2
    cuda.device, cuda.Stream, cuda.stream = device, Stream, stream
    cuda.get_device_capability = lambda where: (9, 0)
    cuda.current_stream = lambda where: current.stream
    torch.futures.Future = lambda devices: future()
