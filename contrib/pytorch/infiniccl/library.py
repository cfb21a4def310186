"""libinfiniccl through ctypes, which releases the GIL for the length of each call."""

import ctypes
from collections.abc import Sequence
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_void_p

from torch.distributed import DistBackendError

SONAME = "libinfiniccl.so.0"

try:
    _library = ctypes.CDLL(SONAME)
except OSError as error:
    raise ImportError(
        f"cannot load {SONAME} ({error}); install InfiniCCL, or add the folder that holds "
        "that file to LD_LIBRARY_PATH"
    ) from None


class _UniqueId(ctypes.Structure):
    _fields_ = (("internal", ctypes.c_ubyte * 128),)


_BUFFERS, _SIZES, _WHERE = (c_void_p, c_void_p), POINTER(c_size_t), (c_void_p, c_void_p)
_SIGNATURES = {
    "GetUniqueId": (POINTER(_UniqueId),),
    "CommInitRank": (POINTER(c_void_p), c_int, _UniqueId, c_int),
    "CommSetOption": (c_void_p, c_char_p, c_char_p),
    "CommDestroy": (c_void_p,),
    "CommAbort": (c_void_p,),
    "CommGetAsyncError": (c_void_p, POINTER(c_int)),
    "Barrier": _WHERE,
    "AllReduce": (*_BUFFERS, c_size_t, c_int, c_int, *_WHERE),
    "Reduce": (*_BUFFERS, c_size_t, c_int, c_int, c_int, *_WHERE),
    "ReduceScatter": (*_BUFFERS, c_size_t, c_int, c_int, *_WHERE),
    "ReduceScatterV": (*_BUFFERS, _SIZES, c_int, c_int, *_WHERE),
    "Bcast": (c_void_p, c_size_t, c_int, c_int, *_WHERE),
    "AllGather": (*_BUFFERS, c_size_t, c_int, *_WHERE),
    "AllGatherV": (*_BUFFERS, _SIZES, _SIZES, c_int, *_WHERE),
    "Gather": (*_BUFFERS, c_size_t, c_int, c_int, *_WHERE),
    "Scatter": (*_BUFFERS, c_size_t, c_int, c_int, *_WHERE),
    "AllToAllV": (c_void_p, _SIZES, _SIZES, c_void_p, _SIZES, _SIZES, c_int, *_WHERE),
    "Send": (c_void_p, c_size_t, c_int, c_int, *_WHERE),
    "Recv": (c_void_p, c_size_t, c_int, c_int, *_WHERE),
}
_functions = {
    name: ctypes.CFUNCTYPE(c_int, *arguments)((f"infiniccl{name}", _library))
    for name, arguments in _SIGNATURES.items()
}
_last_error = ctypes.CFUNCTYPE(c_char_p, c_void_p)(("infinicclGetLastError", _library))


def _check(result: int, handle: c_void_p | None = None) -> None:
    if result:
        raise DistBackendError(_last_error(handle).decode(errors="replace"))


def sizes(counts: Sequence[int]) -> "ctypes.Array[c_size_t]":
    return (c_size_t * len(counts))(*counts)


def make_id() -> bytes:
    unique = _UniqueId()
    _check(_functions["GetUniqueId"](byref(unique)))
    return bytes(unique)


class Communicator:
    """On the thread's current device. Failures are DistBackendError, with the library's text."""

    def __init__(self, unique: bytes, rank: int, size: int) -> None:
        handle = c_void_p()
        identity = _UniqueId.from_buffer_copy(unique)
        _check(_functions["CommInitRank"](byref(handle), size, identity, rank))
        self._handle, self.rank, self.size = handle, rank, size

    def call(self, name: str, stream: int | None, *arguments: object) -> None:
        """Calls infinicclNAME(arguments..., communicator, stream)."""
        _check(_functions[name](*arguments, self._handle, stream))

    def set_option(self, name: str, value: str) -> None:
        _check(_functions["CommSetOption"](self._handle, name.encode(), value.encode()))

    def check(self) -> None:
        """From any thread: raises the failure that any rank has met, if one has."""
        result = c_int()
        _check(_functions["CommGetAsyncError"](self._handle, byref(result)))
        _check(result.value, self._handle)

    def destroy(self) -> None:
        _functions["CommDestroy"](self._handle)

    def abort(self) -> None:
        """From any thread: ends a blocked call, tells the other ranks, and destroys."""
        _functions["CommAbort"](self._handle)
