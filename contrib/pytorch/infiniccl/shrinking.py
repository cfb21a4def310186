"""Replaces a process group by one of the ranks that are left."""

import socket
import sys
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d

from . import extension
from .groups import required_backends_of
from .registration import ready_made


def sole_backend(group: dist.ProcessGroup | None = None) -> Any:
    """Of a group that can shrink."""
    group = c10d._get_default_group() if group is None else group
    backend = required_backends_of(group)[0]
    if any(group._get_backend(device) is not backend for device in group._device_types):
        raise ValueError(
            "a group can shrink only if InfiniCCL alone serves it; name no other backend, and do "
            "not set TORCH_DISTRIBUTED_DEBUG=DETAIL, which adds gloo"
        )
    if group not in c10d._world.pg_map:
        raise ValueError("this group was destroyed, or was not made by torch.distributed")
    return backend


def original_ranks(group: dist.ProcessGroup | None = None) -> list[int]:
    """The rank that each member had in the group before it first shrank."""
    return list(required_backends_of(group)[0].original_ranks())


def broadcast_bytes(backend: Any, data: bytes | memoryview, root: int) -> bytearray:
    """In host memory, whichever devices the group serves. Only the root's `data` counts."""
    length = torch.tensor(len(data), device="cpu")
    backend.broadcast(length, root).wait()
    result = bytearray(data) if backend.rank() == root else bytearray(int(length))
    backend.broadcast(torch.frombuffer(result, dtype=torch.uint8), root).wait()
    return result


def release_waiting_ranks() -> None:
    """A rank that waits for this one in another group, or for a message, would miss the shrink."""
    for group in list(c10d._world.pg_map):
        if group is not dist.group.WORLD:
            group.abort()
    sole_backend().close_messages()


def _new_store(backend: Any) -> dist.Store:
    """Served by the new rank 0, since the old one may have gone with a lost rank."""
    timeout = backend.options._timeout or dist.default_pg_timeout
    if backend.rank() == 0:
        server = dist.TCPStore("localhost", 0, None, True, timeout, wait_for_workers=False)
        broadcast_bytes(backend, f"{socket.gethostname()} {server.port}".encode(), 0)
        return server
    host, port = broadcast_bytes(backend, b"", 0).decode().split()
    client: dist.Store = extension.load().lazy_store(host, int(port), timeout)
    return client


def _shrink(backend: Any) -> tuple[Any, dist.Store]:
    backend = backend.without_lost_ranks()
    while True:
        try:
            store = _new_store(backend)
        except dist.DistBackendError:
            if not backend.has_lost_ranks():
                raise
            backend = backend.without_lost_ranks()
        else:
            backend.set_store(dist.PrefixStore("messages", store))
            return backend, store


def _replace_default(old: dist.ProcessGroup, backend: Any, store: dist.Store) -> dist.ProcessGroup:
    name, device = dist.get_backend(old), old.bound_device_id
    dist.destroy_process_group()
    hook = sys.excepthook  # which would put a second rank before each line of a traceback
    dist.init_process_group(
        name, store=store, rank=backend.rank(), world_size=backend.size(), device_id=device
    )
    sys.excepthook = hook
    return c10d._get_default_group()


def _replace_other(
    old: dist.ProcessGroup, backend: Any, store: dist.Store, ranks: list[int]
) -> dist.ProcessGroup:
    """Not through new_group, whose count of groups must stay that of the ranks outside."""
    name = dist.get_backend(old)
    dist.destroy_process_group(old)
    group, _ = c10d._new_process_group_helper(
        len(ranks),
        backend.rank(),
        ranks,
        name,
        store,
        old.group_name,
        timeout=dist.default_pg_timeout,
        device_id=old.bound_device_id,
        group_desc=old.group_desc,
    )
    assert isinstance(group, dist.ProcessGroup)
    c10d._world.pg_group_ranks[group] = {rank: place for place, rank in enumerate(ranks)}
    return group


def shrink_group(group: dist.ProcessGroup | None = None) -> dist.ProcessGroup:
    """Destroys `group`, and returns one of the ranks that are left, in their old order.

    Collective over those ranks, which find out by themselves who is gone. The default group's
    successor becomes the default group: ranks are renumbered, and all other groups are destroyed.
    Raises DistBackendError on a rank that the others have left out.
    """
    old = c10d._get_default_group() if group is None else group
    backend = sole_backend(old)
    global_ranks = dict(zip(original_ranks(old), dist.get_process_group_ranks(old), strict=True))
    if old is dist.group.WORLD:
        release_waiting_ranks()
    backend, store = _shrink(backend)
    token = ready_made.set(backend)
    try:
        if old is dist.group.WORLD:
            return _replace_default(old, backend, store)
        ranks = [global_ranks[rank] for rank in backend.original_ranks()]
        return _replace_other(old, backend, store, ranks)
    finally:
        ready_made.reset(token)
