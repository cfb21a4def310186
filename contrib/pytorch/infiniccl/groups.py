"""Makes a group's backend, and sets its options."""

import contextvars
import os
import re
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from . import devices, extension, recorder, steps

NAME = "infiniccl"
_UNITS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600}
_DEFAULT_TIMEOUTS = {NAME: timedelta(minutes=30), "nccl": timedelta(minutes=10)}

# A backend whose failure ends the wait for the ranks of a new group.
watched: contextvars.ContextVar[Any] = contextvars.ContextVar("watched", default=None)


def _limit(timeout: timedelta, name: str) -> timedelta:
    """ICCL_TIMEOUT replaces PyTorch's default, and only that."""
    setting = re.fullmatch(r"(\d+)(|ms|s|m|h)", os.environ.get("ICCL_TIMEOUT", "").lower())
    if setting and timeout in (_DEFAULT_TIMEOUTS[NAME], _DEFAULT_TIMEOUTS.get(name)):
        return timedelta(seconds=int(setting[1]) * _UNITS[setting[2]])
    return timeout


def make_backend(
    store: dist.Store,
    rank: int,
    size: int,
    timeout: timedelta,
    name: str = NAME,
    device: torch.device | None = None,
) -> Any:
    module = extension.load()
    recorder.record_from_now_on()
    steps.mark_from_now_on()
    chosen = device or devices.guess(rank)
    is_guess = device is None and chosen != devices.CPU
    limit = _limit(timeout, name)
    return module.Backend(store, rank, size, limit, chosen, is_guess, name, watched.get())


def backends_of(group: dist.ProcessGroup | None) -> list[Any]:
    """Ours, of those that serve it."""
    group = dist.group.WORLD if group is None else group
    if not isinstance(group, dist.ProcessGroup):
        return []
    found = (group._get_backend(device) for device in group._device_types)
    found = (getattr(backend, "wrapped_pg", backend) for backend in found)
    return list(dict.fromkeys(b for b in found if type(b).__module__ == "infiniccl._backend"))


def required_backends_of(group: dist.ProcessGroup | None) -> list[Any]:
    backends = backends_of(group)
    if not backends:
        raise ValueError(
            'this group does not run on InfiniCCL; make it with the backend "infiniccl", or start '
            "the job with --iccl-intercept=torch"
        )
    return backends


def set_compression(
    codec: str, group: dist.ProcessGroup | None = None, calls: str = "sums"
) -> None:
    """Collective. `codec` and `calls` are as for --iccl-compress and --iccl-compress-calls."""
    for backend in required_backends_of(group):
        backend.set_option("compress", codec)
        backend.set_option("compress-calls", calls)


class _AnyOfOurGroups(type(dist.ProcessGroup)):  # type: ignore[misc]
    def __instancecheck__(cls, group: Any) -> bool:
        return group is not None and bool(backends_of(group))


class ProcessGroupInfiniCCL(dist.ProcessGroup, metaclass=_AnyOfOurGroups):
    """A group made straight from a store, which torch.distributed does not keep track of.

    To isinstance, every group that we serve is one.
    """

    def __init__(self, store: dist.Store, rank: int, size: int, timeout: timedelta) -> None:
        super().__init__(rank, size)  # type: ignore[call-arg, arg-type]
        self._store = store
        backend = make_backend(store, rank, size, timeout)
        self._set_default_backend(self.BackendType.CUSTOM)
        for kind in devices.types():
            self._register_backend(torch.device(kind), self.BackendType.CUSTOM, backend)

    def get_group_store(self) -> dist.Store:
        return self._store
