"""All that the package knows of CUDA. Each function does nothing for the CPU."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor

CPU = torch.device("cpu")


def likely_device() -> torch.device:
    """For host tensors' communicators, which would otherwise put all ranks on the node's GPU 0."""
    if not torch.cuda.is_available():
        return CPU
    if torch.cuda.is_initialized():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count())


def selected(device: torch.device) -> AbstractContextManager[Any]:
    return nullcontext() if device == CPU else torch.cuda.device(device)


def current_stream(tensor: Tensor) -> int | None:
    return None if tensor.is_cpu else int(torch.cuda.current_stream(tensor.device).cuda_stream)


def new_stream(device: torch.device) -> torch.cuda.Stream | None:
    return None if device == CPU else torch.cuda.Stream(device)


def new_future(device: torch.device) -> torch.futures.Future[Any]:
    return torch.futures.Future(devices=None if device == CPU else [device])


class Handover:
    """Orders a call on another thread's stream after the caller's stream, and before a waiter's."""

    def __init__(self, device: torch.device, tensors: Sequence[Tensor]) -> None:
        self.device, self._tensors = device, tensors
        self._event = None if device == CPU else torch.cuda.current_stream(device).record_event()

    @contextmanager
    def on(self, stream: torch.cuda.Stream | None) -> Iterator[None]:
        """Makes `stream` current, behind what the caller had queued."""
        if stream is None or self._event is None:
            yield
            return
        stream.wait_event(self._event)
        for tensor in self._tensors:
            tensor.record_stream(stream)
        with torch.cuda.stream(stream):
            yield

    def mark_end(self) -> None:
        if self._event is not None:
            self._event = torch.cuda.current_stream(self.device).record_event()

    def has_ended(self) -> bool:
        return self._event is None or bool(self._event.query())

    def hand_back(self) -> None:
        if self._event is not None:
            torch.cuda.current_stream(self.device).wait_event(self._event)
