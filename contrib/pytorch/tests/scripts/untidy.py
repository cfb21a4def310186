"""Rank 1 holds back until its input ends. Neither rank waits for its last call or destroys its group."""

import atexit
import os
import sys

import torch
import torch.distributed as dist

parent = os.getpid()
atexit.register(lambda: os.getpid() == parent and (dist.barrier(), print("together")))
dist.init_process_group("infiniccl")
rank = dist.get_rank()
if os.fork() == 0:
    sys.exit()
os.wait()

inputs = [torch.randn(1 << 18, generator=torch.Generator().manual_seed(seed)) for seed in (0, 1)]
tensor = inputs[rank].clone()
if rank == 1:
    sys.stdin.read()
dist.all_reduce(tensor)
print("error", ((tensor - sum(inputs)).norm() / tensor.norm()).item())

future = dist.all_reduce(torch.ones(1 << 20, dtype=torch.int32), async_op=True).get_future()
future.then(lambda done: print("last", done.value()[0].unique().item()))
