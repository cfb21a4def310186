"""Calls that run in the background: what the caller holds, and the thread that runs them."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.futures import Future

from . import devices

Job = Callable[[], None]


class Work(dist.Work):
    def __init__(
        self, device: torch.device, outputs: Sequence[Tensor], inputs: Sequence[Tensor] = ()
    ) -> None:
        super().__init__()
        self.handover = devices.Handover(device, [*outputs, *inputs])
        self.ended = threading.Event()
        self._outputs = list(outputs)
        self._error: Exception | None = None
        self._signal = devices.new_future(device)
        self._once = threading.Lock()

    def end(self, error: Exception | None = None) -> None:
        """Runs the future's callbacks. Only the first call counts."""
        if not self._once.acquire(blocking=False):
            return
        self._error = error
        if error is None:
            self.handover.mark_end()
        self.ended.set()
        if error is None:
            self._signal.set_result(self._outputs)
        else:
            self._signal.set_exception(error)

    def wait(self, timeout: timedelta | None = None) -> bool:
        if not self.ended.wait(timeout.total_seconds() if timeout else None):
            raise dist.DistBackendError(f"the call has not ended in {timeout}, and still runs")
        if self._error is not None:
            raise self._error
        self.handover.hand_back()
        return True

    def get_future(self) -> Future[Any]:
        # To C++, DistributedDataParallel included, set_exception looks like success. An exception
        # that a callback raises does not.
        return self._signal.then(Future.wait)

    def synchronize(self) -> None:
        self.wait()

    def is_completed(self) -> bool:
        return self.ended.is_set() and (self._error is not None or self.handover.has_ended())

    def is_success(self) -> bool:
        return self._error is None

    def exception(self) -> Exception | None:
        return self._error

    def result(self) -> list[Tensor]:
        return self._outputs


class _Finished(Work):
    def __init__(self) -> None:
        super().__init__(devices.CPU, [])
        self.end()

    def wait(self, timeout: timedelta | None = None) -> bool:
        return True


# What every synchronous call returns: to make a Work would take longer than a small call does.
FINISHED = _Finished()


class Worker:
    """Runs jobs in order on a thread, and a stream, of its own. The thread starts at first need."""

    def __init__(self, name: str) -> None:
        self._name = name
        # A job stays here until its callbacks have run, so that no later call overtakes theirs.
        self.queue: deque[tuple[Job, Work]] = deque()
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._streams: dict[torch.device, torch.cuda.Stream | None] = {}
        self._stopping = False

    def submit(self, job: Job, work: Work) -> Work:
        if threading.current_thread() is self._thread:
            # From a future's callback, which may wait for it. Right after the call that the
            # callback follows is also the one place that is the same on all ranks.
            self._run(job, work)
            return work
        with self._changed:
            if self._stopping:
                raise dist.DistBackendError("the process group was destroyed or aborted")
            self.queue.append((job, work))
            self._changed.notify_all()
            if self._thread is None:
                self._thread = threading.Thread(target=self._serve, name=self._name, daemon=True)
                self._thread.start()
        return work

    def drain(self, seconds: float | None) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self.queue, seconds)

    def stop(self) -> None:
        """Returns when the queued jobs have run."""
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join()

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self.queue or self._stopping)
                if not self.queue:
                    return
            self._run(*self.queue[0])
            with self._changed:
                self.queue.popleft()
                self._changed.notify_all()

    def _run(self, job: Job, work: Work) -> None:
        device = work.handover.device
        try:
            if device not in self._streams:
                self._streams[device] = devices.new_stream(device)
            with work.handover.on(self._streams[device]):
                job()
                work.end()
        except Exception as error:  # noqa: BLE001 (whoever waits gets it)
            work.end(error)
