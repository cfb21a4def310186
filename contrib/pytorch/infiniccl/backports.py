"""What older releases of PyTorch keep to gloo or to GPUs, and later ones offer every backend."""

import functools
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch.distributed as dist
from torch.distributed import device_mesh
from torch.distributed import distributed_c10d as c10d

from .build import RELEASE
from .groups import backends_of


def _monitored_barrier(
    group: dist.ProcessGroup | None = None,
    timeout: timedelta | float | None = None,
    wait_all_ranks: bool = False,
) -> None:
    if isinstance(timeout, float):
        timeout = timedelta(seconds=timeout)
    limit = dist.default_pg_timeout if timeout is None else timeout
    chosen: Any = group or c10d._get_default_group()  # PyTorch's stubs lack the method
    chosen.monitored_barrier(limit, wait_all_ranks=wait_all_ranks)


def _split_group(
    parent_pg: dist.ProcessGroup | None = None,
    split_ranks: list[list[int]] | None = None,
    timeout: timedelta | None = None,
    pg_options: object = None,
    group_desc: str | None = None,
    backend: str | None = None,
) -> dist.ProcessGroup | None:
    parent = parent_pg or c10d._get_default_group()
    if not split_ranks or not all(split_ranks):
        raise ValueError("split_ranks must be a list of lists of ranks, none of them empty")
    mine = None
    # All the world takes part in new_group, unless only the members are told to.
    members_only = parent is not dist.group.WORLD
    for ranks in split_ranks:
        is_member = parent.rank() in ranks
        if is_member or not members_only:
            group = dist.new_group(
                [dist.get_global_rank(parent, rank) for rank in ranks],
                timeout,
                backend or dist.get_backend(parent),
                use_local_synchronization=members_only,
                group_desc=group_desc,
            )
            mine = group if isinstance(group, dist.ProcessGroup) else mine
    return mine


def _replace(name: str, parameter: str, ours: Callable[..., Any]) -> None:
    """For our groups only. The function's first parameter is the group."""
    theirs = getattr(c10d, name)

    @functools.wraps(theirs)
    def either(*positional: Any, **named: Any) -> Any:
        group = positional[0] if positional else named.get(parameter)
        return (ours if backends_of(group) else theirs)(*positional, **named)

    for module in (c10d, dist, device_mesh):
        if hasattr(module, name):
            setattr(module, name, either)


def settle_default_backend(group: dist.ProcessGroup, name: str) -> None:
    """Once any plugin is registered, a group of the form "cpu:gloo" is left without a default."""
    if group._device_types and group._get_backend_name() == "undefined":
        group._set_default_backend(dist.Backend.backend_type_map[name])


def install() -> None:
    if RELEASE < (2, 14):
        _replace("monitored_barrier", "group", _monitored_barrier)
    if RELEASE < (2, 15):
        _replace("split_group", "parent_pg", _split_group)
