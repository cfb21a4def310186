"""Inputs that come late on the current stream, so that a call which is out of order reads zeros."""

import musa
import torch

COUNT = 2000  # above what the vendor's backend sends through the host


def data(rank, count=COUNT):
    return torch.arange(float(count)) + 10_000 * rank + 1


def blank(device, count=COUNT, step=1):
    tensor = torch.zeros(count * step).to(device)[::step]
    if device.type == "musa":
        musa.current_stream(device).synchronize()
    return tensor


def late(values, device, step=1):
    tensor = blank(device, len(values), step)
    musa.dawdle(musa.current_stream(device))
    return tensor.copy_(values)


def holds(tensor, values):
    """It waits for the current stream, and no other."""
    return torch.equal(tensor.cpu(), values)
