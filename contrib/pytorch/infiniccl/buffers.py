"""From tensors to what the library takes: dense memory, and an element type that it has."""

from collections.abc import Sequence

import torch
from torch import Tensor

TYPES = {
    torch.int8: 0,
    torch.int16: 1,
    torch.int32: 2,
    torch.int64: 3,
    torch.uint8: 4,
    torch.uint16: 5,
    torch.uint32: 6,
    torch.uint64: 7,
    torch.float16: 8,
    torch.bfloat16: 9,
    torch.float32: 10,
    torch.float64: 11,
}
BYTES = TYPES[torch.uint8]


def element(dtype: torch.dtype) -> tuple[int, int]:
    """The library's type for `dtype`, and how many of those make one element."""
    if dtype.is_complex:
        return TYPES[dtype.to_real()], 2
    return (TYPES[dtype], 1) if dtype in TYPES else (BYTES, dtype.itemsize)


def is_dense(tensor: Tensor) -> bool:
    """Whether its memory holds its values in order. A wrapper subclass has no memory."""
    return (
        tensor.is_contiguous()
        and not tensor.is_neg()
        and not tensor.is_conj()
        and (tensor.data_ptr() != 0 or tensor.numel() == 0)
    )


def blank(like: Tensor, count: int) -> Tensor:
    return torch.empty(count, dtype=like.dtype, device=like.device)


def pack(tensors: Sequence[Tensor]) -> Tensor:
    """A copy of them, one after the other."""
    packed = blank(tensors[0], sum(tensor.numel() for tensor in tensors))
    with torch.inference_mode():
        for tensor, part in zip(tensors, _parts(packed, tensors), strict=True):
            part.copy_(tensor)
    return packed


def unpack(packed: Tensor, tensors: Sequence[Tensor]) -> None:
    # Inference mode may write to any tensor: a leaf that needs a gradient, an inference tensor.
    with torch.inference_mode():
        for tensor, part in zip(tensors, _parts(packed, tensors), strict=True):
            tensor.copy_(part)


def _parts(packed: Tensor, tensors: Sequence[Tensor]) -> list[Tensor]:
    parts = packed.split([tensor.numel() for tensor in tensors])
    return [part.view(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]


def source(tensors: Sequence[Tensor]) -> Tensor:
    """Their values in dense memory: their own if possible."""
    return tensors[0] if len(tensors) == 1 and is_dense(tensors[0]) else pack(tensors)


def target(tensors: Sequence[Tensor]) -> Tensor:
    """Dense memory for their new values: their own if possible. `deliver` follows."""
    if len(tensors) == 1 and is_dense(tensors[0]):
        return tensors[0]
    return blank(tensors[0], sum(tensor.numel() for tensor in tensors))


def deliver(dense: Tensor, tensors: Sequence[Tensor]) -> None:
    if dense is not tensors[0]:
        unpack(dense, tensors)


def apart(send: Tensor, recv: Tensor, in_place: int | None = None) -> Tensor:
    """`send`, copied if it overlaps `recv` other than by starting `in_place` bytes into it."""
    offset = send.data_ptr() - recv.data_ptr()
    return pack([send]) if -send.nbytes < offset < recv.nbytes and offset != in_place else send
