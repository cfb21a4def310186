"""Under --iccl-profile, each step of the optimizer ends a step of the trace."""

import functools
import os

from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_post_hook

from . import extension


@functools.cache
def mark_from_now_on() -> None:
    first: list[int] = []

    def mark(optimizer: Optimizer, *_: object) -> None:
        """A program may have several optimizers, or one inside another."""
        first[:] = first or [id(optimizer)]
        if first == [id(optimizer)]:
            extension.load().mark_step()

    if os.environ.get("ICCL_PROFILE", "none") != "none":
        register_optimizer_step_post_hook(mark)
