"""Which of PyTorch's devices the library has, and which one a new group is to use."""

import os

import torch
import torch.distributed as dist

CPU = torch.device("cpu")
# PyTorch calls NVIDIA's, AMD's, Iluvatar's, MetaX's and Hygon's GPUs "cuda". Moore Threads' and
# Cambricon's get their names from an extension, which may be imported after this package.
_EXTENSIONS = ("musa", "mlu")


def types() -> list[str]:
    extension = torch._C._get_privateuse1_backend_name()
    return ["cpu", "cuda", *([extension] if extension in _EXTENSIONS else [])]


def guess(rank: int) -> torch.device:
    """Scripts often select their GPU only after init_process_group, as LOCAL_RANK or their rank."""
    kind = types()[-1]
    module = getattr(torch, kind)
    if not module.is_available():
        return CPU
    if module.is_initialized() and module.current_device() != 0:
        return torch.device(kind, module.current_device())
    place = int(os.environ.get("LOCAL_RANK", dist.get_rank() if dist.is_initialized() else rank))
    return torch.device(kind, place % module.device_count())


def native_stream(device: torch.device) -> int:
    """The vendor's handle of the current stream."""
    stream = getattr(torch, device.type).current_stream(device)
    return int(getattr(stream, f"{device.type}_stream"))
