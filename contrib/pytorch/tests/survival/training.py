"""A rank of a run that loses some. Usage: training.py '{"deaths": [[RANK, STEP, PLACE], ...], ...}'

The ranks share out the same rows whatever their number, so that losses change only the rounding.
A PLACE is a name given to `reach`, or seconds from the start of the step.
"""

import json
import os
import signal
import sys
import threading
from datetime import timedelta
from pathlib import Path

import infiniccl
import torch
import torch.distributed as dist
from infiniccl import shrinking, snapshot
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.utils.data import DataLoader, DistributedSampler

STEPS, ROWS = 24, 24
case = json.loads(sys.argv[1])
me = int(os.environ["RANK"])
deaths = [(step, place) for rank, step, place in case.get("deaths", []) if rank == me]


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def reach(here):
    for step, place in deaths:
        if step in (None, survivors.step):
            if place == here:
                die()
            if here == "start" and isinstance(place, float):
                threading.Timer(place, die).start()


def reach_before(module, name, place):
    plain = getattr(module, name)
    setattr(module, name, lambda *arguments: (reach(place), plain(*arguments))[1])


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(8, 64), nn.Linear(64, 1)
        self.norm = nn.BatchNorm1d(8, affine=False)  # outside the loss, which it would change
        self.unused = nn.Linear(1, 1) if case.get("ddp", {}).get("find_unused_parameters") else None

    def forward(self, rows):
        if rows.is_cpu:
            self.norm(rows)
        reach("forward")
        hidden = self.first(rows).tanh()
        hidden.register_hook(lambda _: reach("backward"))
        return self.last(hidden)


def careless_hook(group, bucket):
    """Hides a failure, and hands back what is in the bucket."""
    buffer = bucket.buffer().div_(group.size())
    return dist.all_reduce(buffer, group=group, async_op=True).get_future().then(lambda _: buffer)


def data(seed):
    rows = torch.randn(ROWS, 8, generator=torch.Generator().manual_seed(seed))
    return rows, rows.sum(1, keepdim=True).sin()


def train(step):
    reach("start")
    if case.get("fault") == [me, step]:
        raise RuntimeError("a fault of the script's own")
    if case.get("mismatch") == step:
        dist.all_reduce(torch.ones(1 + me))
    share = (part.chunk(dist.get_world_size())[dist.get_rank()].to(device) for part in data(step))
    rows, targets = share
    optimizer.zero_grad()
    scaler.scale((model(rows) - targets).square().mean()).backward()
    reach("optimizer")
    scaler.step(optimizer)
    if device.type == "cpu":
        ranks = torch.ones(1)
        dist.all_reduce(ranks, group=side.get("group"))
        assert ranks == dist.get_world_size()
    scaler.update()
    scheduler.step()
    reach("end")
    if case.get("stop") == step:
        survivors.stop()


def make_side_group():
    if case.get("side"):
        if side:
            reach("regrouping")
            dist.new_group(list(range(max(dist.get_world_size() - 1, 1))))
            dist.barrier()  # where the last rank notices a death, which ends the others' wait
        side["group"] = dist.new_group()


device, options = torch.device("cpu"), {}
if case.get("gpu"):
    sys.path.append(str(Path(__file__).parents[1] / "gpu"))
    import musa

    musa.install()
    musa.set_device(me)
    device = options["device_id"] = torch.device("musa", me)
dist.init_process_group(case.get("backend", "infiniccl"), timeout=timedelta(seconds=30), **options)
side = {}
make_side_group()
torch.manual_seed(0)
model = nn.parallel.DistributedDataParallel(
    Model().to(device), bucket_cap_mb=0.0001, **case.get("ddp", {})
)
match case.get("hook"):
    case "plain":
        model.register_comm_hook(dist.group.WORLD, default_hooks.allreduce_hook)
    case "careless":
        model.register_comm_hook(dist.group.WORLD, careless_hook)
    case "builtin":
        model._register_builtin_comm_hook(dist.BuiltinCommHookType.ALLREDUCE)
    case "power":
        state = powerSGD_hook.PowerSGDState(dist.group.WORLD, 2, start_powerSGD_iter=3)
        model.register_comm_hook(state, powerSGD_hook.powerSGD_hook)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01, foreach=False)
scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.95)
scaler = torch.amp.GradScaler("cpu", 2.0, growth_interval=5, enabled=device.type == "cpu")
parts = {"model": model, "optimizer": optimizer, "scheduler": scheduler, "scaler": scaler}
survivors = infiniccl.Survivors(
    *parts.values(), every=case.get("every", 1), on_shrink=make_side_group
)
reach_before(shrinking, "_new_store", "shrunk")
reach_before(snapshot, "broadcast_bytes", "restoring")
reach_before(survivors, "_all_have_finished", "finishing")

if case.get("loader"):
    samples = list(range(100))
    loader = DataLoader(
        samples, 3, sampler=DistributedSampler(samples), num_workers=case["loader"] - 1
    )
    for epoch in range(2):
        loader.sampler.set_epoch(epoch)
        for batch in survivors.batches(loader):
            with survivors:
                print(
                    "samples",
                    epoch,
                    survivors.step,
                    dist.get_world_size(),
                    *batch.tolist(),
                    flush=True,
                )
                train(survivors.step)
else:
    for step in survivors.steps(STEPS):
        with survivors:
            train(step)

result = {name: part.state_dict() for name, part in parts.items()}
result = torch.utils._pytree.tree_map_only(torch.Tensor, torch.Tensor.cpu, result)
result |= {"members": infiniccl.original_ranks(), "step": survivors.step}
result["hook"] = model._get_ddp_logging_data().get("comm_hook")
assert result["members"][dist.get_rank()] == me
torch.save(result, f"{me}.result")
dist.destroy_process_group()
