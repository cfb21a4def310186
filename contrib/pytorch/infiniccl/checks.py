"""What a call must satisfy before the library sees its addresses. Failures are ValueError."""

from collections.abc import Sequence

import torch
from torch import Tensor


def common_device(tensors: Sequence[Tensor]) -> torch.device:
    first = tensors[0]
    device = first.device
    if not (first.is_cpu or first.is_cuda):
        raise ValueError(f"infiniccl takes CPU and CUDA tensors, but this one is on {device}")
    for tensor in tensors:
        if tensor.layout != torch.strided:
            raise ValueError(f"infiniccl takes no {tensor.layout} tensor; use to_dense()")
        if tensor is not first and (tensor.device, tensor.dtype) != (device, first.dtype):
            raise ValueError(
                "a call's tensors must share a type and a device, but there is "
                f"{first.dtype} on {device} and {tensor.dtype} on {tensor.device}"
            )
    return device


def rank(peer: int, size: int) -> int:
    if not 0 <= peer < size:
        raise ValueError(f"there is no rank {peer} in a group of {size}")
    return peer


def length(what: str, tensor: Tensor, count: int) -> None:
    if tensor.numel() != count:
        raise ValueError(f"{what} has {tensor.numel()} elements, but must have {count}")


def counts(tensors: Sequence[Tensor], size: int) -> list[int]:
    if len(tensors) != size:
        raise ValueError(f"the list has {len(tensors)} tensors, but the group has {size} ranks")
    return [tensor.numel() for tensor in tensors]


def root_list(lists: Sequence[Sequence[Tensor]], like: Tensor, size: int) -> Sequence[Tensor]:
    """The root's list in gather or scatter."""
    tensors = lists[0] if lists else []
    counts(tensors, size)
    for tensor in tensors:
        length("a tensor of the list", tensor, like.numel())
    return tensors


def splits(tensor: Tensor, rows: Sequence[int] | None, size: int) -> list[int]:
    """From rows for each rank, or none for equal shares, to elements for each rank."""
    total = tensor.shape[0] if tensor.dim() else 1
    rows = rows or [total // size] * size
    if len(rows) != size or min(rows) < 0 or sum(rows) != total:
        raise ValueError(f"cannot split {total} rows among {size} ranks as {list(rows)}")
    return [count * tensor.shape[1:].numel() for count in rows]
