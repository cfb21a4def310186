"""A script that knows nothing of InfiniCCL. It trains on each backend that it is given, in turn."""

import sys
from datetime import timedelta

import torch
import torch.distributed as dist
from torch.distributed import init_process_group, monitored_barrier

names = [None if name == "none" else name for name in sys.argv[1:]]
init_process_group(names[0])
rank, size = dist.get_rank(), dist.get_world_size()
monitored_barrier(timeout=timedelta(seconds=60))
for name in names:
    group = dist.new_group(backend=name, group_desc=f"for {name}")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1), process_group=group)
    optimizer = torch.optim.SGD(model.parameters())
    for _ in range(3):
        optimizer.zero_grad()
        model(torch.tensor([2.0 * rank])).backward()
        optimizer.step()
    assert model.module.weight.grad.item() == size - 1
    assert name is None or dist.get_backend(group) == name
    print(f"rank {rank} of {size} has trained\n", end="")
if rank == 0 and len(names) > 1:
    dist.isend(torch.ones(1), 1, group)  # that nobody receives, which gloo drops
dist.barrier()
dist.destroy_process_group()
