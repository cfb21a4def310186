"""A group's communicators and threads, from their first need to the end of the process."""

import atexit
import math
import os
import re
import sys
import threading
from collections.abc import Callable, Sequence
from datetime import timedelta

import torch
from torch import Tensor
from torch.distributed import DistBackendError, PrefixStore, Store, default_pg_timeout

from . import checks, devices
from .library import Communicator
from .meeting import Meeting
from .messages import Post
from .work import FINISHED, Work, Worker

# How long the end of the process waits for calls that nobody has waited for.
_EXIT_SECONDS = 5.0
_YEAR = 365 * 24 * 3600
_UNITS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600}

_open: list["Session"] = []


def _limit(timeout: timedelta) -> float | None:
    """In seconds, or None for never. ICCL_TIMEOUT replaces PyTorch's default, and only that."""
    seconds = timeout.total_seconds()
    setting = re.fullmatch(r"(\d+)(|ms|s|m|h)", os.environ.get("ICCL_TIMEOUT", "").lower())
    if setting and timeout == default_pg_timeout:
        seconds = int(setting[1]) * _UNITS[setting[2]]
    return seconds if 0 < seconds <= _YEAR else None


class Session:
    def __init__(self, store: Store, rank: int, size: int, timeout: timedelta) -> None:
        self._rank, self._size, self._seconds = rank, size, _limit(timeout)
        self._closed = threading.Event()
        self._worker = Worker("infiniccl")
        self._posts: dict[torch.device, Post] = {}
        self._host_device = devices.likely_device()
        host, self._store = self._meet(store, "cpu", self._host_device)
        self._comms = {devices.CPU: host}
        self._gpu: torch.device | None = None
        _open.append(self)

    def _meet(self, store: Store, topic: str, device: torch.device) -> tuple[Communicator, Store]:
        meeting = Meeting(store, self._rank, self._size, self._closed, self._seconds or math.inf)
        with devices.selected(device):
            comm, fresh = meeting.attend(topic)
        self._apply_timeout(comm)
        return comm, fresh

    def _apply_timeout(self, comm: Communicator) -> None:
        comm.set_option("timeout", f"{math.ceil((self._seconds or 0) * 1000)}ms")

    def _admit(self, device: torch.device) -> None:
        if self._closed.is_set():
            raise DistBackendError("the process group was destroyed or aborted")
        if device != devices.CPU:
            self._gpu = self._gpu or device
            if device != self._gpu:
                raise ValueError(
                    f"this process group works on {self._gpu}, but the tensor is on {device}; "
                    "give each GPU a process or a group of its own"
                )

    def _communicator(self, device: torch.device) -> Communicator:
        """A GPU's is made late, since scripts often choose theirs after init_process_group."""
        if device not in self._comms:
            self._admit(device)
            self._comms[device], _ = self._meet(self._store, "cuda", device)
        return self._comms[device]

    def run(
        self,
        background: bool,
        collective: Callable[..., None],
        outputs: Sequence[Tensor],
        inputs: Sequence[Tensor],
        *arguments: object,
    ) -> Work:
        """Runs collective(communicator, arguments...) after the group's earlier collectives."""
        tensors = [*outputs, *inputs]
        device = checks.common_device(tensors) if tensors else devices.CPU
        if not background and not self._worker.queue:
            collective(self._communicator(device), *arguments)
            return FINISHED
        self._admit(device)
        work = Work(device, outputs, inputs)
        self._worker.submit(lambda: collective(self._communicator(device), *arguments), work)
        if not background:
            work.wait()
        return work

    def post(self, tensor: Tensor) -> Post:
        device = checks.common_device([tensor])
        self._admit(device)
        if device not in self._posts:
            store = PrefixStore(device.type, self._store)
            home = self._host_device if device == devices.CPU else device
            post = Post(store, self._comms[devices.CPU], home, self._seconds)
            self._posts.setdefault(device, post)
        return self._posts[device]

    def set_timeout(self, timeout: timedelta) -> None:
        self._worker.drain(None)
        self._seconds = _limit(timeout)
        for comm in self._comms.values():
            self._apply_timeout(comm)
        for post in self._posts.values():
            post.seconds = self._seconds

    def shutdown(self, seconds: float | None = None) -> None:
        """Lets the collectives and sends that are under way end, for `seconds` at most."""
        self._worker.drain(seconds)
        for post in self._posts.values():
            post.drain(seconds or self._seconds)
        self._close(Communicator.abort if self._worker.queue else Communicator.destroy)

    def abort(self) -> None:
        self._close(Communicator.abort)

    def _close(self, end: Callable[[Communicator], None]) -> None:
        if self._closed.is_set():
            return
        self._closed.set()
        _open.remove(self)
        for post in self._posts.values():
            post.fail("the process group was destroyed or aborted")
        comms, self._comms = self._comms, {}
        for comm in comms.values():
            end(comm)
        self._worker.stop()


@atexit.register
def _close_all() -> None:
    """No thread may still be in PyTorch or the library when the interpreter takes them apart."""
    for session in _open[::-1]:
        if hasattr(sys, "last_value"):  # an exception has ended the script
            session.abort()
        else:
            session.shutdown(_EXIT_SECONDS)


# A data loader's child has the sessions, but not their threads, and is no rank.
os.register_at_fork(after_in_child=_open.clear)
