"""Trains a model under torch.compile and Inductor, which splits its graph at DDP's buckets."""

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional

dist.init_process_group("gloo")
torch.manual_seed(0)
plain = torch.nn.Sequential(*(torch.nn.Linear(600, 600) for _ in range(3)))
model = torch.compile(torch.nn.parallel.DistributedDataParallel(plain, bucket_cap_mb=1))
total = torch.compile(lambda loss: functional.all_reduce(loss, "sum", dist.group.WORLD) + 0)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
losses = []
for _ in range(6):
    optimizer.zero_grad()
    loss = model(torch.full((2, 600), dist.get_rank() + 1.0)).square().mean()
    loss.backward()
    optimizer.step()
    losses.append(total(loss.detach()).item())
if dist.get_rank() == 0:
    print("LOSSES", losses)
dist.destroy_process_group()
