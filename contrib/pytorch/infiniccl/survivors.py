"""Keeps a data-parallel run going when it loses ranks.

Each rank copies its state after a step whose calls have all succeeded. After a failure the
survivors shrink the default group, and all go on from the newest copy that any of them has.
"""

import contextlib
import dataclasses
import sys
from collections.abc import Callable, Generator, Iterator
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import distributed_c10d as c10d
from torch.utils.data import DataLoader

from . import resetting, sampling
from .groups import backends_of, watched
from .shrinking import original_ranks, release_waiting_ranks, shrink_group, sole_backend
from .snapshot import Snapshot

Item = TypeVar("Item")
# Given a position in a loop: the items from there on, each with the position after it.
Items = Callable[[int], Generator[tuple[Item, int], None, None]]


@dataclasses.dataclass
class _Progress:
    step: int
    position: int = 0  # in the present loop
    stopped: bool = False


def _is_failed_call(error: BaseException | None) -> bool:
    """A future's callback, as in a comm hook, leaves only the text of what it has met."""
    return isinstance(error, dist.DistError) or (
        isinstance(error, RuntimeError) and "DistBackendError" in str(error)
    )


def _all_backends() -> list[Any]:
    return [backend for group in c10d._world.pg_map for backend in backends_of(group)]


def _some_group_has_failed() -> bool:
    try:
        for backend in _all_backends():
            backend.check_health()
    except dist.DistBackendError:
        return True
    return False


def _warn(message: str) -> None:
    print(f"iccl: warning: {message}", file=sys.stderr, flush=True)


class Survivors:
    """Runs training steps so that each one counts whole or not at all.

        survivors = infiniccl.Survivors(model, optimizer, scheduler)
        for step in survivors.steps(1000):
            with survivors:
                ...  # all of the step

    `parts` are whatever a step changes, each with state_dict and load_state_dict. They are copied
    after `every` steps, and as many may be repeated. `start` is the first step's number.
    `on_shrink` is called on all survivors once the parts are restored, and may make collective calls.
    """

    def __init__(
        self,
        *parts: Any,
        every: int = 1,
        start: int = 0,
        on_shrink: Callable[[], object] | None = None,
    ) -> None:
        if every < 1:
            raise ValueError(f"every must be at least 1, not {every}")
        sole_backend()
        resetting.check(parts)
        self._parts, self._every, self._on_shrink = parts, every, on_shrink
        self._progress = _Progress(start)
        self._snapshot, self._saved_step = Snapshot(), start
        self._failure: BaseException | None = None
        self._in_loop = False
        modules = (part for part in parts if isinstance(part, nn.Module))
        devices = (weight.device for module in modules for weight in module.parameters())
        self._devices = [device for device in dict.fromkeys(devices) if device.type != "cpu"]

    @property
    def step(self) -> int:
        """The number of the step that is under way, or of the next."""
        return self._progress.step

    def steps(self, stop: int) -> Iterator[int]:
        """The steps' numbers, from `self.step` up to `stop`. A loss may set them back."""
        return self._loop(lambda _: ((step, 0) for step in range(self.step, stop)))

    def batches(self, loader: DataLoader[Any]) -> Iterator[Any]:
        """One epoch of a loader with a DistributedSampler, a batch for each step."""
        return self._loop(lambda seen: sampling.remaining_batches(loader, seen))

    def stop(self) -> None:
        """Ends the loop after this step. After a `break`, a rank would not help the others."""
        self._progress.stopped = True

    def __enter__(self) -> None:
        if not self._in_loop:
            raise RuntimeError("`with survivors` belongs in a loop over its steps() or batches()")
        watched.set(backends_of(None)[0])

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        watched.set(None)
        if not _is_failed_call(error):
            return False
        self._failure = self._failure or error
        return True

    def _loop(self, items: Items[Item]) -> Iterator[Item]:
        self._progress, self._failure = _Progress(self.step), None
        self._save()
        self._in_loop = True
        try:
            while True:
                yield from self._until_failure(items)
                if not self._failure and self._all_have_finished():
                    return
                self._recover()
        finally:
            self._in_loop = False
            if self._failure:
                _warn(f"the loop was left without recovering from this: {self._failure}")

    def _until_failure(self, items: Items[Item]) -> Iterator[Item]:
        progress = self._progress
        if progress.stopped:
            return
        with contextlib.closing(items(progress.position)) as remaining:
            for item, position in remaining:
                yield item
                if self._failure:
                    return
                progress.step, progress.position = progress.step + 1, position
                if progress.step % self._every == 0:
                    self._commit()
                if self._failure or progress.stopped:
                    break
        if not self._failure and self._saved_step != progress.step:
            self._commit()

    def _save(self) -> None:
        self._snapshot.save((self._progress, [part.state_dict() for part in self._parts]))
        self._saved_step = self.step

    def _commit(self) -> None:
        """A call on device tensors fails after it has returned, and a comm hook may hide a failure."""
        with self:
            backends = _all_backends()
            for backend in backends:
                backend.check_calls()
            if self._devices:
                for device in self._devices:
                    torch.accelerator.synchronize(device)
                for backend in backends:
                    backend.check_calls()
        if not self._failure:
            self._save()

    def _all_have_finished(self) -> bool:
        """All survivors get the same answer, so that none leaves while another needs its state.

        A barrier cannot give that, as it may fail on only some ranks. Here it waits for slow ones.
        """
        backend = sole_backend()
        with contextlib.suppress(dist.DistBackendError):
            backend.barrier(dist.BarrierOptions()).wait()
        return not backend.has_lost_ranks()

    def _recover(self) -> None:
        """Each round loses a rank, so there is a last."""
        before = set(original_ranks())
        while True:
            failure, self._failure = self._failure, None
            old = c10d._get_default_group()
            if failure and not _some_group_has_failed():
                # If none is, the others come only at the time-out, and the library has said nothing.
                _warn(f"waiting for the other ranks, to see whether one is lost, after: {failure}")
            release_waiting_ranks()
            if not sole_backend().has_lost_ranks():
                assert failure
                raise failure
            shrink_group()
            resetting.reset(self._parts, old)
            with self:
                self._restore()
            if not self._failure:
                break
        if dist.get_rank() == 0:
            lost = sorted(before.difference(original_ranks()))
            _warn(
                f"lost rank{'s' * (len(lost) > 1)} {', '.join(map(str, lost))}; "
                f"going on with {dist.get_world_size()} from step {self.step}"
            )

    def _restore(self) -> None:
        backend = sole_backend()
        steps = torch.zeros(backend.size(), dtype=torch.int64, device="cpu")
        steps[backend.rank()] = self._saved_step
        backend.allreduce(steps).wait()
        device = self._devices[0] if self._devices else torch.device("cpu")
        self._snapshot.broadcast(backend, int(steps.argmax()), device)
        self._progress, states = self._snapshot.load()
        self._saved_step = self.step
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)
        resetting.restart_hooks(self._parts, self.step)
        if self._on_shrink:
            self._on_shrink()
