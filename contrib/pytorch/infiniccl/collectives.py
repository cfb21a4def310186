"""Each collective on checked tensors, in the calling thread and on its current stream.

A list of tensors stands for their elements one after the other. Counts are in elements, by rank.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.distributed import ReduceOp

from .buffers import TYPES, apart, blank, deliver, element, pack, source, target, unpack
from .devices import current_stream
from .library import Communicator, sizes

Tensors = Sequence[Tensor]


class Reduction(NamedTuple):
    op: int = 0  # the library's
    factor: float | Tensor | None = None  # applied to each rank's input


_SUM, _PRODUCT, _MAX, _MIN, _AVG = (Reduction(op) for op in range(5))
_AND, _OR, _XOR = (Reduction(op) for op in range(16, 19))
_ARITHMETIC = {
    ReduceOp.SUM: _SUM,
    ReduceOp.PRODUCT: _PRODUCT,
    ReduceOp.MAX: _MAX,
    ReduceOp.MIN: _MIN,
    ReduceOp.AVG: _AVG,
}
_BITWISE = {ReduceOp.BAND: _AND, ReduceOp.BOR: _OR, ReduceOp.BXOR: _XOR}
_LOGICAL = {
    **dict.fromkeys((ReduceOp.SUM, ReduceOp.MAX, ReduceOp.BOR), _MAX),
    **dict.fromkeys((ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.BAND), _MIN),
    ReduceOp.BXOR: _XOR,
}
_REDUCTIONS = {
    **{dtype: _ARITHMETIC | ({} if dtype.is_floating_point else _BITWISE) for dtype in TYPES},
    **{
        dtype: {ReduceOp.SUM: _SUM, ReduceOp.AVG: _AVG}
        for dtype in (torch.complex32, torch.complex64, torch.complex128)
    },
    torch.bool: _LOGICAL,
}


def reduction(op: ReduceOp, dtype: torch.dtype) -> Reduction:
    kind = op.op  # type: ignore[attr-defined]
    try:
        return _REDUCTIONS[dtype][kind]
    except KeyError:
        if kind == ReduceOp.PREMUL_SUM and dtype in TYPES and dtype.is_floating_point:
            return Reduction(factor=op.factor)
        raise ValueError(f"infiniccl cannot reduce {dtype} with ReduceOp.{kind.name}") from None


def _contribution(tensors: Tensors, how: Reduction) -> Tensor:
    if how.factor is None:
        return source(tensors)
    with torch.no_grad():
        return pack(tensors).mul_(how.factor)


def _is_even(counts: Sequence[int]) -> bool:
    return min(counts) == max(counts)


def all_reduce(comm: Communicator, tensors: Tensors, how: Reduction) -> None:
    dense = _contribution(tensors, how)
    kind, scale = element(dense.dtype)
    address, count = dense.data_ptr(), dense.numel() * scale
    comm.call("AllReduce", current_stream(dense), address, address, count, kind, how.op)
    deliver(dense, tensors)


def reduce(comm: Communicator, tensors: Tensors, how: Reduction, root: int) -> None:
    dense = _contribution(tensors, how)
    kind, scale = element(dense.dtype)
    address, count = dense.data_ptr(), dense.numel() * scale
    comm.call("Reduce", current_stream(dense), address, address, count, kind, how.op, root)
    if comm.rank == root:
        deliver(dense, tensors)


def broadcast(comm: Communicator, tensors: Tensors, root: int) -> None:
    dense = source(tensors) if comm.rank == root else target(tensors)
    kind, scale = element(dense.dtype)
    comm.call("Bcast", current_stream(dense), dense.data_ptr(), dense.numel() * scale, kind, root)
    # Under compress-calls=all the root's values change too; an expanded tensor cannot be written.
    if dense is not tensors[0] and (comm.rank != root or 0 not in tensors[0].stride()):
        unpack(dense, tensors)


def all_gather(
    comm: Communicator, outputs: Tensors, inputs: Tensors, counts: Sequence[int]
) -> None:
    recv = target(outputs)
    send = apart(source(inputs), recv, sum(counts[: comm.rank]) * recv.itemsize)
    kind, scale = element(recv.dtype)
    start = (current_stream(recv), send.data_ptr(), recv.data_ptr())
    if _is_even(counts):
        comm.call("AllGather", *start, counts[0] * scale, kind)
    else:
        comm.call("AllGatherV", *start, sizes([count * scale for count in counts]), None, kind)
    deliver(recv, outputs)


def reduce_scatter(
    comm: Communicator, outputs: Tensors, inputs: Tensors, counts: Sequence[int], how: Reduction
) -> None:
    recv = target(outputs)
    send = apart(_contribution(inputs, how), recv, -sum(counts[: comm.rank]) * recv.itemsize)
    kind, scale = element(recv.dtype)
    start = (current_stream(recv), send.data_ptr(), recv.data_ptr())
    if _is_even(counts):
        comm.call("ReduceScatter", *start, counts[0] * scale, kind, how.op)
    else:
        blocks = sizes([count * scale for count in counts])
        comm.call("ReduceScatterV", *start, blocks, kind, how.op)
    deliver(recv, outputs)


def gather(comm: Communicator, outputs: Tensors, inputs: Tensors, root: int) -> None:
    send = source(inputs)
    recv = blank(send, send.numel() * len(outputs))
    kind, scale = element(send.dtype)
    addresses = (send.data_ptr(), recv.data_ptr())
    comm.call("Gather", current_stream(send), *addresses, send.numel() * scale, kind, root)
    if outputs:
        unpack(recv, outputs)


def scatter(comm: Communicator, outputs: Tensors, inputs: Tensors, root: int) -> None:
    recv = target(outputs)
    send = pack(inputs) if inputs else recv
    kind, scale = element(recv.dtype)
    addresses = (send.data_ptr(), recv.data_ptr())
    comm.call("Scatter", current_stream(recv), *addresses, recv.numel() * scale, kind, root)
    deliver(recv, outputs)


def all_to_all(
    comm: Communicator,
    outputs: Tensors,
    inputs: Tensors,
    output_counts: Sequence[int],
    input_counts: Sequence[int],
) -> None:
    """Always the V form: that this rank's splits are even says nothing of the others'."""
    recv = target(outputs)
    send = apart(source(inputs), recv)
    kind, scale = element(recv.dtype)
    sends = (send.data_ptr(), sizes([count * scale for count in input_counts]), None)
    receives = (recv.data_ptr(), sizes([count * scale for count in output_counts]), None)
    comm.call("AllToAllV", current_stream(recv), *sends, *receives, kind)
    deliver(recv, outputs)


def barrier(comm: Communicator) -> None:
    comm.call("Barrier", None)
