"""Sends and receives, in any order, with tags.

The library's calls block, and PyTorch does not say which isends and irecvs belong together. So each
direction between two ranks is a channel, made at first need, with a communicator of two ranks and a
thread at each end. A message is a header and then its data. The channels never time out by
themselves: a receive may be posted long before it is needed, so the clock starts at `wait`.
"""

import ctypes
import functools
import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import torch
from torch import Tensor
from torch.distributed import DistBackendError, Store

from . import buffers, devices
from .library import Communicator
from .meeting import Meeting
from .work import Work, Worker

_SENDER, _RECEIVER = 0, 1
_INT64 = buffers.TYPES[torch.int64]


class _Header(NamedTuple):
    tag: int
    kind: int
    elements: int
    nbytes: int


_Wire = ctypes.c_int64 * len(_Header._fields)


class Message(Work):
    """A send or a receive. One that times out fails with all of the group's other messages."""

    def __init__(self, post: "Post", tensor: Tensor, peer: int | None, tag: int, what: str) -> None:
        super().__init__(tensor.device, [tensor])
        self.tensor, self.peer, self.tag, self._post, self._what = tensor, peer, tag, post, what

    def wait(self, timeout: timedelta | None = None) -> bool:
        seconds = timeout.total_seconds() if timeout else self._post.seconds
        if not self.ended.wait(seconds):
            peer = "any rank" if self.peer is None else f"rank {self.peer}"
            self._post.fail(
                f"a {self._what} {peer} with tag {self.tag} has timed out after {seconds:g} s; "
                "check that the other side makes its call, or raise the time-out"
            )
        return super().wait()

    def _source_rank(self) -> int:
        return -1 if self.peer is None else self.peer

    source_rank = _source_rank


class _Channel:
    """One end. Only its own thread opens and uses it."""

    def __init__(self, post: "Post", sender: int, receiver: int, end: int) -> None:
        self._post, self._end, self._topic = post, end, f"{sender}>{receiver}"
        self._route = f"from rank {sender} to rank {receiver}"
        self._comm: Communicator | None = None
        self._error: str | None = None
        self._in_call = threading.Lock()

    def call(self, name: str, stream: int | None, address: int, count: int, kind: int) -> None:
        if self._error is None:
            try:
                with self._in_call:
                    self._post.check_open()
                    comm = self._comm or self._open()
                    comm.call(name, stream, address, count, kind, 1 - self._end)
                return
            except RuntimeError as error:
                names = ", in a communicator where they are ranks 0 and 1" if self._comm else ""
                self._error = self._post.failure or f"{self._route}{names}: {error}"
        raise DistBackendError(self._error)

    def _open(self) -> Communicator:
        post = self._post
        with devices.selected(post.device):
            meeting = Meeting(post.store, self._end, 2, post.closed, parent=post.parent)
            self._comm, _ = meeting.attend(self._topic)
        if post.closed.is_set():
            self._comm.abort()
        self._comm.set_option("timeout", "0")
        return self._comm

    def close(self) -> None:
        """Aborts only if it must: after a Destroy, what has been sent can still be received."""
        if self._comm is None:
            return
        if self._in_call.locked():
            self._comm.abort()
        else:
            self._comm.destroy()


@dataclass
class _Early:
    """A message that was in the way of one with another tag, and that no receive has asked for."""

    peer: int
    header: _Header
    data: Tensor


class Post:
    """A group's messages on one kind of device."""

    def __init__(
        self, store: Store, parent: Communicator, device: torch.device, seconds: float | None
    ) -> None:
        self.store, self.parent, self.device, self.seconds = store, parent, device, seconds
        self.closed = threading.Event()
        self.failure: str | None = None
        self._rank, self._size = parent.rank, parent.size
        self._changed = threading.Condition()  # guards all below
        self._outbound: dict[int, tuple[_Channel, Worker]] = {}
        self._inbound: dict[int, tuple[_Channel, threading.Thread]] = {}
        self._lost: dict[int, Exception] = {}
        self._posted: list[Message] = []
        self._early: list[_Early] = []

    def send(self, tensor: Tensor, peer: int, tag: int) -> Work:
        with self._changed:
            self.check_open()
            if peer not in self._outbound:
                channel = _Channel(self, self._rank, peer, _SENDER)
                self._outbound[peer] = channel, Worker(f"infiniccl to {peer}")
            channel, worker = self._outbound[peer]
        message = Message(self, tensor, peer, tag, "send to")
        return worker.submit(lambda: _send(channel, tensor, tag), message)

    def receive(self, tensor: Tensor, peer: int | None, tag: int) -> Work:
        message = Message(self, tensor, peer, tag, "receive from")
        with self._changed:
            self.check_open()
            self._posted.append(message)
            for source in self._sources(message):
                self._listen(source)
            self._changed.notify_all()
        self._settle()
        return message

    def check_open(self) -> None:
        if self.failure:
            raise DistBackendError(self.failure)

    def _sources(self, message: Message) -> list[int]:
        if message.peer is not None:
            return [message.peer]
        return [peer for peer in range(self._size) if peer != self._rank]

    def _listen(self, peer: int) -> None:
        if peer not in self._inbound:
            channel = _Channel(self, peer, self._rank, _RECEIVER)
            name = f"infiniccl from {peer}"
            thread = threading.Thread(None, self._serve, name, (channel, peer), daemon=True)
            self._inbound[peer] = channel, thread
            thread.start()

    def _await_demand(self, peer: int) -> None:
        self._changed.wait_for(
            lambda: self.failure or any(m.peer in (peer, None) for m in self._posted)
        )
        self.check_open()

    def _claim(self, peer: int, tag: int) -> Message | None:
        for message in self._posted:
            if message.peer in (peer, None) and message.tag == tag:
                self._posted.remove(message)
                message.peer = peer
                return message
        return None

    def _serve(self, channel: _Channel, peer: int) -> None:
        try:
            while True:
                self._take(channel, peer)
        except Exception as error:  # noqa: BLE001 (whoever waits gets it)
            with self._changed:
                self._lost[peer] = error
            self._settle()

    def _take(self, channel: _Channel, peer: int) -> None:
        with self._changed:
            self._await_demand(peer)
        wire = _Wire()
        channel.call("Recv", None, ctypes.addressof(wire), len(wire), _INT64)
        header = _Header(*wire)
        with self._changed:
            self._await_demand(peer)
            overtakes = any((e.peer, e.header.tag) == (peer, header.tag) for e in self._early)
            message = None if overtakes else self._claim(peer, header.tag)
        if message is not None and message.tensor.nbytes == header.nbytes:
            self._fill(message, lambda dense: _receive(channel, dense, header))
            return
        early = _Early(peer, header, torch.empty(header.nbytes, dtype=torch.uint8, device="cpu"))
        if message is not None:
            message.end(_misfit(message, header))
        _receive(channel, early.data, header)
        if message is None:
            with self._changed:
                self._early.append(early)
            self._settle()

    def _settle(self) -> None:
        """Ends the receives whose message has come early, or can no longer come."""
        matches, hopeless = [], []
        with self._changed:
            for early in list(self._early):
                if message := self._claim(early.peer, early.header.tag):
                    self._early = [other for other in self._early if other is not early]
                    matches.append((message, early))
            for message in list(self._posted) if self._lost else []:
                if all(peer in self._lost for peer in self._sources(message)):
                    self._posted.remove(message)
                    hopeless.append((message, self._lost[self._sources(message)[0]]))
        for message, early in matches:
            if message.tensor.nbytes == early.header.nbytes:
                self._fill(message, functools.partial(_copy_bytes, early.data))
            else:
                message.end(_misfit(message, early.header))
        for message, error in hopeless:
            message.end(error)

    def _fill(self, message: Message, write: Callable[[Tensor], None]) -> None:
        try:
            with message.handover.on(devices.new_stream(message.tensor.device)):
                dense = buffers.target([message.tensor])
                write(dense)
                buffers.deliver(dense, [message.tensor])
                message.end()
        except Exception as error:  # noqa: BLE001 (whoever waits gets it)
            message.end(error)

    def drain(self, seconds: float | None) -> None:
        for _, worker in list(self._outbound.values()):
            worker.drain(seconds)

    def fail(self, reason: str) -> None:
        """Ends what is under way with `reason`, and closes the channels."""
        with self._changed:
            if self.failure:
                return
            self.failure = reason
            self.closed.set()
            posted, self._posted = self._posted, []
            self._changed.notify_all()
        for message in posted:
            message.end(DistBackendError(reason))
        for channel, worker in self._outbound.values():
            channel.close()
            worker.stop()
        for channel, thread in self._inbound.values():
            channel.close()
            if thread is not threading.current_thread():
                thread.join()


def _send(channel: _Channel, tensor: Tensor, tag: int) -> None:
    dense = buffers.source([tensor])
    kind, scale = buffers.element(dense.dtype)
    header = _Header(tag, kind, dense.numel() * scale, dense.nbytes)
    wire = _Wire(*header)
    channel.call("Send", None, ctypes.addressof(wire), len(wire), _INT64)
    channel.call("Send", devices.current_stream(dense), dense.data_ptr(), header.elements, kind)


def _receive(channel: _Channel, dense: Tensor, header: _Header) -> None:
    stream = devices.current_stream(dense)
    channel.call("Recv", stream, dense.data_ptr(), header.elements, header.kind)


def _copy_bytes(data: Tensor, dense: Tensor) -> None:
    if data.numel():
        buffers.unpack(data.view(dense.dtype), [dense])


def _misfit(message: Message, header: _Header) -> DistBackendError:
    return DistBackendError(
        f"rank {message.peer} sent {header.nbytes} bytes with tag {header.tag}, but the tensor "
        f"that receives them has {message.tensor.nbytes}"
    )
