"""Wraps distilgpt2 in DistributedDataParallel and in FSDP. Its weights must stay as they were."""

import torch
import torch.distributed as dist
from torch.distributed.fsdp import fully_shard
from transformers import AutoModelForCausalLM


def load():
    return AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")


dist.init_process_group("gloo")
weights = list(load().parameters())
replicated = torch.nn.parallel.DistributedDataParallel(load())
torch.testing.assert_close(list(replicated.parameters()), weights, rtol=0, atol=0)
sharded = fully_shard(load(), mesh=dist.device_mesh.init_device_mesh("cpu", (2,)))
torch.testing.assert_close([s.full_tensor() for s in sharded.parameters()], weights, rtol=0, atol=0)
dist.destroy_process_group()
