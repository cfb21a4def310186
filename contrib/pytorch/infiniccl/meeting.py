"""Ranks agree on a unique id through PyTorch's store, which every launcher provides.

A store outlives its groups, and under torchrun its workers too, so it may hold what an earlier
meeting left. Rank 0 therefore opens each meeting under a fresh name, and publishes an id only once
all the others have signed in under that name. Everyone polls, because a blocking `get` would shut
the process's other threads out of the store.
"""

import math
import threading
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass

from torch.distributed import DistBackendError, PrefixStore, Store

from .library import Communicator, make_id

_LONGEST_PAUSE = 0.2


@dataclass
class Meeting:
    store: Store
    rank: int
    size: int
    cancelled: threading.Event
    seconds: float = math.inf
    parent: Communicator | None = None  # whose failure ends the wait

    def attend(self, topic: str) -> tuple[Communicator, Store]:
        """Returns the communicator, and a part of the store that no earlier meeting has used."""
        name = self._lead(topic) if self.rank == 0 else self._follow(topic)
        communicator = Communicator(self.store.get(f"{name}/id"), self.rank, self.size)
        return communicator, PrefixStore(name, self.store)

    def _lead(self, topic: str) -> str:
        name = uuid.uuid4().hex
        self.store.set(topic, name)
        for _ in self._attempts():
            if self.store.add(f"{name}/count", 0) == self.size - 1:
                self.store.set(f"{name}/id", make_id())  # type: ignore[arg-type]
                return name
        raise self._timed_out(name)

    def _follow(self, topic: str) -> str:
        name, admitted = "", False
        for _ in self._attempts():
            latest = self.store.get(topic).decode() if self.store.check([topic]) else ""
            if latest != name:
                name = latest
                self.store.set(f"{name}/rank{self.rank}", "")
                admitted = self.store.add(f"{name}/count", 1) < self.size
            if admitted and self.store.check([f"{name}/id"]):
                return name
        raise self._timed_out(name if admitted else "")

    def _attempts(self) -> Iterator[None]:
        start = time.monotonic()
        while (waited := time.monotonic() - start) < self.seconds:
            yield
            if self.cancelled.wait(min(0.0005 + waited / 16, _LONGEST_PAUSE)):
                raise DistBackendError("the process group was destroyed or aborted")
            if self.parent:
                self.parent.check()

    def _timed_out(self, name: str) -> DistBackendError:
        others = range(1, self.size)
        absent = [r for r in others if not self.store.check([f"{name}/rank{r}"])] if name else []
        return DistBackendError(
            f"rank {(absent or [0])[0]} of {self.size} has not joined the process group in "
            f"{self.seconds:g} s; check that it runs and makes the same calls, or raise the time-out"
        )
