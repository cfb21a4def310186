"""Makes "infiniccl" a backend and, under --iccl-intercept=torch, puts it behind gloo and nccl.

Every group comes from PyTorch's _new_process_group_helper, which is wrapped here. An intercepted
group keeps the name that the script gave, since scripts and libraries branch on get_backend.
"""

import contextvars
import functools
import inspect
import os
import sys
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d

from . import backports, build, devices
from .groups import NAME, backends_of, make_backend

_REPLACED = ("gloo", "nccl")

# What the helper knows of the group that it is making, and does not tell a backend.
_wish: contextvars.ContextVar[tuple[str, torch.device | None]] = contextvars.ContextVar("wish")
# A backend that exists before its group, as that of a shrunk one does.
ready_made: contextvars.ContextVar[Any] = contextvars.ContextVar("ready_made", default=None)


def _intercepts() -> bool:
    return "torch" in [
        word.strip() for word in os.environ.get("ICCL_INTERCEPT", "").lower().split(",")
    ]


def _create(store: dist.Store, rank: int, size: int, timeout: timedelta) -> Any:
    return ready_made.get() or make_backend(store, rank, size, timeout, *_wish.get((NAME, None)))


def _route(by_device: dict[str, str]) -> tuple[str, str] | None:
    """The backend to ask PyTorch for and the name that ours goes by, if it has a part in the group."""
    ours = (NAME, *_REPLACED) if _intercepts() else (NAME,)
    names = [name for name in by_device.values() if name in ours]
    if not names:
        return None
    if len(names) == len(by_device) and names != [NAME]:
        return NAME, names[-1]
    pairs = (f"{device}:{NAME if name in ours else name}" for device, name in by_device.items())
    return ",".join(pairs), names[-1]


def _wrap(helper: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(helper)

    @functools.wraps(helper)
    def new_group(*positional: Any, **named: Any) -> Any:
        dist.Backend.backend_capability[NAME] = devices.types()
        call = signature.bind(*positional, **named)
        asked = call.arguments["backend"]
        config = c10d.BackendConfig(asked)
        by_device = dict(config.get_device_backend_map())
        call.arguments["backend"], name = _route(by_device) or (asked, "")
        known = len(c10d._world.pg_map)
        token = _wish.set((name, call.arguments.get("device_id")))
        try:
            group, store = helper(*call.args, **call.kwargs)
        finally:
            _wish.reset(token)
        if len(c10d._world.pg_map) > known:
            backports.settle_default_backend(group, NAME if name else [*by_device.values()][-1])
            if name:
                # Its type stays CUSTOM: PyTorch's C++ casts the backend of any other to its class.
                c10d._world.pg_map[group] = (asked, store)
                c10d._world.pg_backend_config[group] = str(config)
        return group, store

    return new_group


def _named(plain: Callable[[dist.ProcessGroup], str]) -> Callable[[dist.ProcessGroup], str]:
    """PyTorch calls every plugin's groups "custom"."""

    def name(group: dist.ProcessGroup) -> str:
        ours = backends_of(group) if plain(group) == "custom" else []
        return str(ours[0].name() if ours else plain(group))

    return name


def register() -> None:
    dist.Backend.register_backend(NAME, _create, devices=devices.types())
    try:
        build.check_release()
    except build.BuildError as error:
        # Such a PyTorch stays as it is. A script that names us gets the error.
        if _intercepts():
            print(f"iccl: warning: nothing is intercepted: {error}", file=sys.stderr)
        return
    c10d._new_process_group_helper = _wrap(c10d._new_process_group_helper)
    for method in ("name", "_get_backend_name"):
        setattr(dist.ProcessGroup, method, _named(getattr(dist.ProcessGroup, method)))
    backports.install()
