"""Adds our calls to the flight recorder's dumps. From PyTorch 2.15 it records plugins by itself."""

import functools
import json
import os
import pickle
from collections.abc import Callable
from typing import Any

import torch.distributed as dist
from torch._C import _distributed_c10d as bindings

from . import extension
from .build import RELEASE


def _extend(dump: dict[str, Any], with_calls: bool, only_active: bool) -> None:
    groups = dump.setdefault("pg_config", {})
    for group, name in dist.distributed_c10d._world.pg_names.items():
        ranks = str(dist.get_process_group_ranks(group))
        groups.setdefault(name, {"name": name, "desc": group.group_desc, "ranks": ranks})
    if with_calls:
        ours = extension.load().recorded_calls()
        for entry in ours:
            entry["pg_id"] = entry["process_group"][0]
            entry["op_id"] = entry["collective_seq_id"] + entry["p2p_seq_id"]
            entry["state"] = "completed" if entry["retired"] else "scheduled"
        dump.setdefault("entries", []).extend(e for e in ours if not (only_active and e["retired"]))


def _wrap(plain: Callable[..., bytes], is_json: bool) -> Callable[..., bytes]:
    parameters = ["includeCollectives", *([] if is_json else ["includeStackTraces"]), "onlyActive"]

    def dump(*positional: Any, **named: Any) -> bytes:
        given = dict(zip(parameters, positional, strict=False), **named)
        contents = (json.loads if is_json else pickle.loads)(plain(*positional, **named))
        _extend(
            contents, given.get("includeCollectives") is not False, bool(given.get("onlyActive"))
        )
        return json.dumps(contents).encode() if is_json else pickle.dumps(contents)

    return dump


@functools.cache
def record_from_now_on() -> None:
    if RELEASE >= (2, 15):
        return
    size = os.environ.get("TORCH_FR_BUFFER_SIZE") or os.environ.get("TORCH_NCCL_TRACE_BUFFER_SIZE")
    extension.load().record_calls(max(int(size or 2000), 0))
    for name in ("_dump_fr_trace", "_dump_fr_trace_json"):
        setattr(bindings, name, _wrap(getattr(bindings, name), name.endswith("json")))
