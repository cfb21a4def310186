"""The ProcessGroup: PyTorch's calls, checked and handed to a session.

The methods' names and arguments are PyTorch's. Its C++ parts, such as DistributedDataParallel's
reducer, call them too.
"""

# PyTorch declares several overloads of each method; torch.distributed uses the one with options.
# mypy: disable-error-code="override, assignment"

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch._C import _distributed_c10d as c10d

from . import checks, collectives
from .collectives import Tensors, reduction
from .library import Communicator
from .session import Session
from .work import Work

BACKEND = "infiniccl"
DEVICES = ["cpu", "cuda"]

_REDUCE = c10d.AllreduceOptions()
_GATHER = c10d.AllgatherOptions()
_REDUCE_SCATTER = c10d.ReduceScatterOptions()
_ALL_TO_ALL = c10d.AllToAllOptions()
_BROADCAST = c10d.BroadcastOptions()
_BARRIER = c10d.BarrierOptions()


def _only(tensors: Sequence[Any]) -> Any:
    if len(tensors) != 1:
        raise ValueError(f"infiniccl takes one tensor for each rank, not {len(tensors)}")
    return tensors[0]


def _each(comm: Communicator, collective: Callable[..., None], calls: Sequence[Any]) -> None:
    for arguments in calls:
        collective(comm, *arguments)


class ProcessGroupInfiniCCL(dist.ProcessGroup):
    supports_splitting = False
    supports_coalescing = False

    def __init__(self, store: dist.Store, rank: int, size: int, timeout: timedelta) -> None:
        super().__init__(rank, size)  # type: ignore[call-arg, arg-type]
        self._rank, self._size, self._store = rank, size, store
        self._name = self._description = ""
        self._session = Session(store, rank, size, timeout)
        self._run = self._session.run

    def allreduce(self, tensors: Tensors, opts: Any = _REDUCE) -> Work:
        how = reduction(opts.reduceOp, _only(tensors).dtype)
        return self._run(opts.asyncOp, collectives.all_reduce, tensors, (), tensors, how)

    def allreduce_coalesced(self, tensors: Tensors, opts: Any = _REDUCE) -> Work:
        how = reduction(opts.reduceOp, tensors[0].dtype)
        return self._run(opts.asyncOp, collectives.all_reduce, tensors, (), tensors, how)

    def reduce(self, tensors: Tensors, opts: Any) -> Work:
        how = reduction(opts.reduceOp, _only(tensors).dtype)
        root = checks.rank(opts.rootRank, self._size)
        return self._run(opts.asyncOp, collectives.reduce, tensors, (), tensors, how, root)

    def broadcast(self, tensors: Tensors, opts: Any = _BROADCAST) -> Work:
        tensors, root = [_only(tensors)], checks.rank(opts.rootRank, self._size)
        return self._run(opts.asyncOp, collectives.broadcast, tensors, (), tensors, root)

    def allgather(self, lists: Sequence[Tensors], inputs: Tensors, opts: Any = _GATHER) -> Work:
        outputs = list(_only(lists))
        counts = checks.counts(outputs, self._size)
        checks.length("the input", _only(inputs), counts[self._rank])
        arguments = (outputs, inputs, counts)
        return self._run(opts.asyncOp, collectives.all_gather, outputs, inputs, *arguments)

    def allgather_coalesced(
        self, lists: Sequence[Tensors], inputs: Tensors, opts: Any = _GATHER
    ) -> Work:
        outputs = [tensor for tensors in lists for tensor in tensors]
        counts = [tensor.numel() for tensor in inputs]
        if [[tensor.numel() for tensor in tensors] for tensors in lists] != [counts] * self._size:
            raise ValueError("each rank needs a list of outputs with the sizes of the inputs")
        arguments = (outputs, list(inputs), [sum(counts)] * self._size)
        return self._run(opts.asyncOp, collectives.all_gather, outputs, inputs, *arguments)

    def all_gather_single(self, output: Tensor, input: Tensor, opts: Any = _GATHER) -> Work:
        return self.all_gather_single_coalesced([output], [input], opts)

    def all_gather_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: Any = _GATHER
    ) -> Work:
        calls = []
        for output, input in zip(outputs, inputs, strict=True):
            checks.length("the output", output, input.numel() * self._size)
            calls.append(([output], [input], [input.numel()] * self._size))
        return self._run(opts.asyncOp, _each, outputs, inputs, collectives.all_gather, calls)

    def reduce_scatter(
        self, outputs: Tensors, lists: Sequence[Tensors], opts: Any = _REDUCE_SCATTER
    ) -> Work:
        inputs = list(_only(lists))
        counts = checks.counts(inputs, self._size)
        checks.length("the output", _only(outputs), counts[self._rank])
        arguments = (outputs, inputs, counts, reduction(opts.reduceOp, outputs[0].dtype))
        return self._run(opts.asyncOp, collectives.reduce_scatter, outputs, inputs, *arguments)

    def reduce_scatter_single(
        self, output: Tensor, input: Tensor, opts: Any = _REDUCE_SCATTER
    ) -> Work:
        return self.reduce_scatter_single_coalesced([output], [input], opts)

    def reduce_scatter_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: Any = _REDUCE_SCATTER
    ) -> Work:
        calls = []
        for output, input in zip(outputs, inputs, strict=True):
            checks.length("the input", input, output.numel() * self._size)
            how = reduction(opts.reduceOp, output.dtype)
            calls.append(([output], [input], [output.numel()] * self._size, how))
        return self._run(opts.asyncOp, _each, outputs, inputs, collectives.reduce_scatter, calls)

    def gather(self, lists: Sequence[Tensors], inputs: Tensors, opts: Any) -> Work:
        root = checks.rank(opts.rootRank, self._size)
        outputs = checks.root_list(lists, _only(inputs), self._size) if root == self._rank else []
        return self._run(opts.asyncOp, collectives.gather, outputs, inputs, outputs, inputs, root)

    def scatter(self, outputs: Tensors, lists: Sequence[Tensors], opts: Any) -> Work:
        root = checks.rank(opts.rootRank, self._size)
        inputs = checks.root_list(lists, _only(outputs), self._size) if root == self._rank else []
        return self._run(opts.asyncOp, collectives.scatter, outputs, inputs, outputs, inputs, root)

    def alltoall(self, outputs: Tensors, inputs: Tensors, opts: Any = _ALL_TO_ALL) -> Work:
        counts = (checks.counts(outputs, self._size), checks.counts(inputs, self._size))
        arguments = (list(outputs), list(inputs), *counts)
        return self._run(opts.asyncOp, collectives.all_to_all, outputs, inputs, *arguments)

    def all_to_all_single(
        self,
        output: Tensor,
        input: Tensor,
        output_rows: Sequence[int],
        input_rows: Sequence[int],
        opts: Any = _ALL_TO_ALL,
    ) -> Work:
        output_counts = checks.splits(output, output_rows, self._size)
        input_counts = checks.splits(input, input_rows, self._size)
        arguments = ([output], [input], output_counts, input_counts)
        return self._run(opts.asyncOp, collectives.all_to_all, [output], [input], *arguments)

    def barrier(self, opts: Any = _BARRIER) -> Work:
        if opts.asyncOp or opts.timeout <= timedelta(0):
            return self._run(opts.asyncOp, collectives.barrier, (), ())
        work = self._run(True, collectives.barrier, (), ())
        work.wait(opts.timeout)
        return work

    def send(self, tensors: Tensors, peer: int, tag: int) -> Work:
        tensor = _only(tensors)
        return self._session.post(tensor).send(tensor, checks.rank(peer, self._size), tag)

    def recv(self, tensors: Tensors, peer: int, tag: int) -> Work:
        tensor = _only(tensors)
        return self._session.post(tensor).receive(tensor, checks.rank(peer, self._size), tag)

    def recv_anysource(self, tensors: Tensors, tag: int) -> Work:
        tensor = _only(tensors)
        return self._session.post(tensor).receive(tensor, None, tag)

    _allgather_base = all_gather_single
    _reduce_scatter_base = reduce_scatter_single
    alltoall_base = all_to_all_single

    def set_timeout(self, timeout: timedelta) -> None:
        """Collective."""
        self._session.set_timeout(timeout)

    def shutdown(self) -> None:
        self._session.shutdown()

    def abort(self) -> None:
        self._session.abort()

    # The base class keeps all that follows in C++ backends, of which this group has none.

    def getBackendName(self) -> str:
        return BACKEND

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    def get_group_store(self) -> dist.Store:
        return self._store

    def _get_backend(self, device: torch.device) -> "ProcessGroupInfiniCCL":
        return self

    @property
    def _device_types(self) -> list[torch.device]:
        return [torch.device(name) for name in DEVICES]
