"""Under --iccl-profile, each step of the optimizer ends a step of the trace."""

import functools
import os
import weakref

from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_post_hook

from . import extension


@functools.cache
def mark_from_now_on() -> None:
    leading: weakref.WeakSet[Optimizer] = weakref.WeakSet()

    def mark(optimizer: Optimizer, *_: object) -> None:
        """A program may have several optimizers, or one inside another. The first one counts."""
        if not leading or optimizer in leading:
            leading.add(optimizer)
            extension.load().mark_step()

    if os.environ.get("ICCL_PROFILE", "none") != "none":
        register_optimizer_step_post_hook(mark)
