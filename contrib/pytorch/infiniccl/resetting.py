"""Clears what a broken step leaves behind outside any state_dict, and moves DDP to the new group."""

from collections.abc import Iterable
from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel


def _modules(parts: Iterable[object]) -> list[nn.Module]:
    found = (each for part in parts if isinstance(part, nn.Module) for each in part.modules())
    return list(dict.fromkeys(found))


def check(parts: Iterable[object]) -> None:
    """Refuses now what `reset` would get wrong."""
    for part in parts:
        if not (hasattr(part, "state_dict") and hasattr(part, "load_state_dict")):
            raise TypeError(f"a {type(part).__name__} lacks state_dict or load_state_dict")
    for module in _modules(parts):
        own = list(module.parameters(recurse=False))
        # FSDP's classes are known by name, since importing them takes seconds.
        if type(module).__name__ == "FullyShardedDataParallel" or any(
            type(parameter).__name__ == "DTensor" for parameter in own
        ):
            raise ValueError("a sharded model cannot survive, as a lost rank takes its shard along")
        if any(hasattr(parameter, "_in_backward_optimizers") for parameter in own):
            raise ValueError("an optimizer that runs in the backward pass cannot be restored")
        if not isinstance(module, DistributedDataParallel):
            continue
        if module.process_group is not dist.group.WORLD:
            raise ValueError("DistributedDataParallel must use the default process group")
        if module.mixed_precision or module._delay_all_reduce_params:
            raise ValueError(
                "DistributedDataParallel cannot be rebuilt with mixed_precision or "
                "delay_all_reduce_named_params; use torch.autocast for the first"
            )


def _follow(holder: Any, old: dist.ProcessGroup) -> None:
    if getattr(holder, "process_group", None) is old:
        holder.process_group = dist.group.WORLD


def _rebuild(model: Any, old: dist.ProcessGroup) -> None:
    """A new reducer, as after unpickling, which takes no communication.

    _update_process_group would keep the old one's count of iterations. Survivors may differ in
    that, and under static_graph it decides which calls they make.
    """
    hooks, model._comm_hooks = model._comm_hooks, []
    hook_name = model._get_ddp_logging_data().get("comm_hook")
    model._remove_autograd_hooks()
    model.__setstate__(model.__getstate__())
    model._has_rebuilt_buckets = model._static_graph_delay_allreduce_enqueued = False
    model.require_forward_param_sync = True
    for hook, state in hooks:
        _follow(state, old)
        model.register_comm_hook(dist.group.WORLD if state is old else state, hook)
    for builtin in dist.BuiltinCommHookType.__members__.values():
        if hook_name == str(builtin):
            model._register_builtin_comm_hook(builtin)


def reset(parts: Iterable[object], old: dist.ProcessGroup) -> None:
    """`old` is the default group that has been replaced."""
    for part in parts:
        if isinstance(part, nn.Module | torch.optim.Optimizer):
            part.zero_grad(set_to_none=True)
        elif isinstance(part, torch.amp.GradScaler) and part.is_enabled():
            part._per_optimizer_states.clear()  # whether it has unscaled and stepped
    for module in _modules(parts):
        _follow(module, old)
        if isinstance(module, DistributedDataParallel):
            _rebuild(module, old)


def restart_hooks(parts: Iterable[object], step: int) -> None:
    """PowerSGD's memory is by bucket, and a new reducer takes two steps to settle on its buckets."""
    from torch.distributed.algorithms.ddp_comm_hooks.powerSGD_hook import PowerSGDState

    for module in _modules(parts):
        for _, state in module._comm_hooks if isinstance(module, DistributedDataParallel) else []:
            if isinstance(state, PowerSGDState):
                state.iter = max(min(step, state.start_powerSGD_iter - 2), 0)
                state.rng.seed(step)
                for memory in (state.error_dict, state.p_memory_dict, state.q_memory_dict):
                    memory.clear()
