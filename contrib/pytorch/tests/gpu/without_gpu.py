"""The third rank of test_devices.py's mixed job. Its PyTorch has no torch.musa."""

import os
import sys
from datetime import timedelta

import infiniccl  # noqa: F401
import torch
import torch.distributed as dist

COUNT = 2000

store = dist.TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
store = dist.PrefixStore(sys.argv[1], store)
dist.init_process_group(
    "infiniccl", store=store, rank=2, world_size=3, timeout=timedelta(minutes=1)
)
for _ in range(2):
    total = torch.ones(COUNT)
    dist.all_reduce(total)
for peer in range(2):
    received = torch.empty(COUNT)
    dist.recv(received, peer)
    dist.send(received + total, peer)
dist.barrier()
dist.destroy_process_group()
