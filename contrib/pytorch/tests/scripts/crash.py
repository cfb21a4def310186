"""Rank 1 raises while it has a call under way, and while rank 0 waits for its first message."""

import torch
import torch.distributed as dist

dist.init_process_group("infiniccl")
if dist.get_rank() == 1:
    dist.all_reduce(torch.ones(1), async_op=True)
    raise KeyError("a fault of the script's own")
dist.recv(torch.ones(1), 1)
