"""One rank of the check `intercept`: a script that knows only PyTorch.

Usage: intercepted.py nccl|gloo BOUND. Its large sums must be within the bound, and not exact.
"""

import os
import sys
from datetime import timedelta

import torch
import torch.distributed as dist

RANK, SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
BACKEND, BOUND = sys.argv[1], float(sys.argv[2])
COUNT = 1 << 20
ROUNDING = 4e-6
errors = []


def data(rank):
    return torch.sin(torch.arange(COUNT, dtype=torch.float64) / (900 + 70 * rank) + rank).float()


TOTAL = sum(data(rank).double() for rank in range(SIZE))


def expect_approximate(tensor, expected):
    error = (tensor.cpu().double() - expected).abs().max().item()
    assert error <= BOUND + ROUNDING, f"an error of {error} is beyond the bound"
    assert error > ROUNDING, "nothing was compressed"
    errors.append(error)


def expect_alike(tensor):
    parts = [torch.empty_like(tensor) for _ in range(SIZE)]
    dist.all_gather(parts, tensor)
    assert all(torch.equal(part, tensor) for part in parts), "the ranks' results differ"


def collectives(device):
    for group in (None, dist.new_group(list(range(SIZE)))):
        tensor = data(RANK).to(device)
        dist.all_reduce(tensor, group=group, async_op=True).wait()
        expect_approximate(tensor, TOTAL)
        expect_alike(tensor)
    length = COUNT // SIZE
    block = torch.empty(length, device=device)
    dist.reduce_scatter_tensor(block, data(RANK)[: length * SIZE].to(device))
    expect_approximate(block, TOTAL[RANK * length : (RANK + 1) * length])
    tensor = data(RANK).to(device)
    dist.broadcast(tensor, 1)
    assert torch.equal(tensor.cpu(), data(1))
    messages = [
        dist.P2POp(dist.isend, data(RANK).to(device), (RANK + 1) % SIZE),
        dist.P2POp(dist.irecv, tensor, (RANK - 1) % SIZE),
    ]
    for work in dist.batch_isend_irecv(messages):
        work.wait()
    assert torch.equal(tensor.cpu(), data((RANK - 1) % SIZE))


class Product(torch.nn.Module):
    """Its gradient is its input."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(data(RANK))

    def forward(self, values):
        return (self.weight * values).sum()


def training_steps(device):
    model = torch.nn.parallel.DistributedDataParallel(Product().to(device))
    weight = model.module.weight
    assert torch.equal(weight.detach().cpu(), data(0)), "the weights have changed"
    for _ in range(3):
        model.zero_grad()
        model(data(RANK).to(device)).backward()
        expect_approximate(weight.grad, TOTAL / SIZE)
        expect_alike(weight.grad)


def main():
    device, options = torch.device("cpu"), {}
    if BACKEND == "nccl":
        device = options["device_id"] = torch.device("cuda", RANK % torch.cuda.device_count())
        torch.cuda.set_device(device)
    dist.init_process_group(BACKEND, timeout=timedelta(minutes=1), **options)
    collectives(device)
    training_steps(device)
    dist.barrier()
    dist.destroy_process_group()
    if RANK == 0:
        print(
            f"The largest error on PyTorch's {BACKEND} backend is {max(errors):.3g}, of {BOUND:g}."
        )


main()
