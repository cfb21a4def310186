"""One rank of the check `pytorch`: a script on device tensors, as a user would write it."""

import os
from datetime import timedelta

import infiniccl.devices
import torch
import torch.distributed as dist

RANK, SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
COUNT = 1 << 20
TOTAL = SIZE * (SIZE + 1) // 2


def data(factor):
    return (torch.arange(COUNT) % 1000 * factor).float()


def expect(tensor, expected):
    torch.testing.assert_close(tensor.cpu(), expected, rtol=0, atol=0)


def collectives(device):
    for asynchronous in (False, True):
        tensor = data(RANK + 1).to(device)
        if work := dist.all_reduce(tensor, async_op=asynchronous):
            work.wait()
        expect(tensor, data(TOTAL))
    parts = [data(0).to(device) for _ in range(SIZE)]
    dist.all_gather(parts, data(RANK + 1).to(device))
    for rank, part in enumerate(parts):
        expect(part, data(rank + 1))
    received = data(0).to(device)
    sent = dist.isend(data(RANK + 1).to(device), (RANK + 1) % SIZE)
    dist.recv(received, (RANK - 1) % SIZE)
    sent.wait()
    expect(received, data((RANK - 1) % SIZE + 1))


def graph(device):
    tensor, captured = data(0).to(device), torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        dist.all_reduce(tensor)
    for factor in (1, 2):
        tensor.copy_(data(factor * (RANK + 1)))
        captured.replay()
        expect(tensor, data(factor * TOTAL))


def training_step(device):
    """Small whole numbers, so that every order of sums gives the same gradient."""

    def model(shift):
        layer = torch.nn.Linear(4, 3, bias=False)
        layer.weight.data = torch.arange(12.0).view(3, 4) + shift
        return layer

    batches = [torch.arange(8.0).view(2, 4) + rank for rank in range(SIZE)]
    alone = model(0)
    (alone(torch.cat(batches)).square().sum() / SIZE).backward()
    parallel = torch.nn.parallel.DistributedDataParallel(model(RANK).to(device))
    parallel(batches[RANK].to(device)).square().sum().backward()
    expect(parallel.module.weight.grad, alone.weight.grad)


def main():
    kind = infiniccl.devices.types()[-1]
    module = getattr(torch, kind)
    assert module.is_available(), f"PyTorch {torch.__version__} sees no GPU"
    device = torch.device(kind, RANK % module.device_count())
    module.set_device(device.index)
    dist.init_process_group("infiniccl", device_id=device, timeout=timedelta(minutes=2))
    collectives(device)
    training_step(device)
    if kind == "cuda" and os.environ["ICCL_BACKEND"] != "native":
        graph(device)
    dist.barrier()
    dist.destroy_process_group()


main()
