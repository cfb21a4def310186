"""Under a lossy codec, wrapping a model keeps its weights; only gradients are approximated."""

import infiniccl
import torch
import torch.distributed as dist
import train
from torch.nn.parallel import DistributedDataParallel


def new_model(seed=0):
    torch.manual_seed(seed)
    return train.Transformer(32, 1)


def gradients(model):
    model(TOKENS).backward()
    return torch.cat([weight.grad.flatten() for weight in model.parameters()])


TOKENS = train.batch(torch.arange(4096) % 251, 0, 2)
EXACT = {"rtol": 0, "atol": 0}

dist.init_process_group("infiniccl")
weights = list(new_model().parameters())

replicated = DistributedDataParallel(new_model(seed=dist.get_rank()))
torch.testing.assert_close(list(replicated.parameters()), weights, **EXACT)

sharded = train.shard(new_model(), torch.device("cpu"))
torch.testing.assert_close([s.full_tensor() for s in sharded.parameters()], weights, **EXACT)
torch.testing.assert_close(sharded(TOKENS), new_model()(TOKENS), **EXACT)

truth = gradients(new_model())
print("error", ((gradients(replicated) - truth).norm() / truth.norm()).item())

# One group's codec is its own, and leaves weights alone too.
exact, own = dist.new_group(), dist.new_group()
infiniccl.set_compression("none", exact)
infiniccl.set_compression("int8", own)
torch.testing.assert_close(
    gradients(DistributedDataParallel(new_model(), process_group=exact)), truth
)
replicated = DistributedDataParallel(new_model(seed=dist.get_rank()), process_group=own)
torch.testing.assert_close(list(replicated.parameters()), weights, **EXACT)
print("int8", ((gradients(replicated) - truth).norm() / truth.norm()).item())
dist.destroy_process_group()
