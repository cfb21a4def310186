"""torch.musa, on the Moore Threads stand-in of the build in $ICCL_BUILD. musa.cpp is its device.

Its streams run late on threads of their own, and its memory faults when the host touches it.
"""

import contextlib
import ctypes
import fcntl
import hashlib
import os
import sys
from ctypes import c_void_p
from pathlib import Path

import torch
from infiniccl import build

SOURCE = Path(__file__).resolve().with_suffix(".cpp")
TOP = SOURCE.parents[4]
SDK = Path(os.environ["ICCL_BUILD"], "tests/standins/sdk/moore").resolve()
DEVICES = 4

_libc = ctypes.CDLL(None)
_runtime = ctypes.CDLL(SDK / "lib/libmusart.so.4", ctypes.RTLD_GLOBAL)
_runtime.standin_count.restype = ctypes.c_size_t
_TO_HOST = 1  # of enum standin_counter


def _compiled():
    """The first rank to come compiles it, unless an earlier run has."""
    identity = hashlib.sha256(SOURCE.read_bytes() + build.file_name().encode()).hexdigest()
    target = SOURCE.parent / "__pycache__" / f"musa-{identity[:12]}.so"
    target.parent.mkdir(exist_ok=True)
    with target.with_suffix(".lock").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        if not target.exists():
            build.compile_module(SOURCE, target, "-O0", "-Wall", "-Wextra", "-Werror", f"-I{TOP}")
    return target


def install():
    """After `import infiniccl`, as when a script imports torch_musa after torch."""
    os.environ.update(ICCL_DEVICE="moore", MUSA_HOME=str(SDK), STANDIN_DEVICES=str(DEVICES))
    torch.ops.load_library(_compiled())
    torch.utils.rename_privateuse1_backend("musa")
    torch._register_device_module("musa", sys.modules[__name__])


class Stream(torch.Stream):
    @property
    def musa_stream(self):
        return torch.ops.standin.stream_handle(self.stream_id)


def _stream(number, device):
    kind = int(torch._C._autograd.DeviceType.PrivateUse1)
    return Stream(stream_id=number, device_index=device.index, device_type=kind)


def is_available():
    return True


def is_initialized():
    return True


def device_count():
    return DEVICES


def current_device():
    return _runtime.standin_current_device()


def set_device(device):
    torch.accelerator.set_device_index(device)


def current_stream(device=None):
    stream = torch.accelerator.current_stream(device)
    return _stream(stream.stream_id, stream.device)


# The rest is what torch_musa lacks.


def users(tensor):
    """The streams on which its memory has been recorded."""
    return [_stream(number, tensor.device) for number in torch.ops.standin.users(tensor)]


def bytes_to_host():
    """That have left a device so far."""
    return _runtime.standin_count(_TO_HOST)


def _launch(stream, function, argument):
    with stream:
        _runtime.standin_launch(c_void_p(stream.musa_stream), function, argument)


def dawdle(stream):
    _launch(stream, _libc.usleep, c_void_p(20_000))


@contextlib.contextmanager
def held(stream):
    """What the stream is given meanwhile does not begin."""
    semaphore = ctypes.create_string_buffer(64)
    _libc.sem_init(semaphore, 0, 0)
    _launch(stream, _libc.sem_wait, semaphore)
    passed = stream.record_event()
    try:
        yield
    finally:
        _libc.sem_post(semaphore)
        passed.synchronize()
