"""Times a step of DistributedDataParallel on gloo, on infiniccl, and on infiniccl with int8.

They take turns in the same processes, on the model of examples/train.py, which must be on the path.
Usage: PYTHONPATH=examples srun --iccl python contrib/measure/ddp.py
"""

import argparse
import json
import statistics
import time

import infiniccl
import torch
import torch.distributed as dist
import train
from torch.nn.parallel import DistributedDataParallel

WARM_UP_STEPS, STEPS_IN_A_TURN = 5, 4


class Trainee:
    def __init__(self, group: dist.ProcessGroup, options: argparse.Namespace) -> None:
        torch.manual_seed(0)
        plain = train.Transformer(options.width, options.layers)
        for block in plain.blocks if options.sleep else []:
            block.register_forward_hook(lambda *_: time.sleep(options.sleep / 1000))
            block.register_full_backward_pre_hook(lambda *_: time.sleep(2 * options.sleep / 1000))
        self.model = DistributedDataParallel(plain, process_group=group, bucket_cap_mb=options.bucket)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=1e-3, fused=True)
        self.text = torch.arange(1 << 16) ** 2 % 251
        self.rows = options.rows
        self.losses: list[float] = []
        self.seconds: list[float] = []

    def step(self) -> None:
        rank, size = dist.get_rank(), dist.get_world_size()
        rows = train.batch(self.text, len(self.losses), self.rows * size).chunk(size)[rank]
        start = time.perf_counter()
        self.optimizer.zero_grad()
        loss = self.model(rows)
        loss.backward()
        self.optimizer.step()
        self.seconds.append(time.perf_counter() - start)
        self.losses.append(loss.item())


def measure(options: argparse.Namespace) -> dict[str, dict[str, float]]:
    """The median step of each, and its latest loss."""
    backends = {"gloo": "gloo", "infiniccl": "infiniccl", "int8": "infiniccl"}
    groups = {name: dist.new_group(backend=backend) for name, backend in backends.items()}
    infiniccl.set_compression("int8", groups["int8"])
    trainees = {name: Trainee(group, options) for name, group in groups.items()}
    for steps in [WARM_UP_STEPS] + [STEPS_IN_A_TURN] * options.turns:
        for trainee in trainees.values():
            for _ in range(steps):
                trainee.step()
    # Rounding makes runs drift apart later on.
    early = {name: trainees[name].losses[WARM_UP_STEPS] for name in ("gloo", "infiniccl")}
    if abs(early["infiniccl"] / early["gloo"] - 1) > 1e-4:
        raise SystemExit(f"the losses differ: {early}")
    ms = {name: statistics.median(t.seconds[WARM_UP_STEPS:]) * 1000 for name, t in trainees.items()}
    return {
        name: {"ms": ms[name], "speed_up": ms["gloo"] / ms[name], "loss": trainee.losses[-1]}
        for name, trainee in trainees.items()
    }


def parse_arguments(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=4, help="of each rank in a step")
    parser.add_argument("--width", type=int, default=256)
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--bucket", type=float, default=2, help="MiB")
    parser.add_argument("--sleep", type=float, default=0, help="ms in each layer, twice in backward")
    parser.add_argument("--turns", type=int, default=25)
    parser.add_argument("--json", action="store_true")
    return parser.parse_args(arguments)


def main() -> None:
    options = parse_arguments()
    dist.init_process_group("infiniccl")
    results = measure(options)
    lines = [
        f"{name:<10} {each['ms']:7.1f} ms  {each['speed_up']:5.2f}x  loss {each['loss']:.4f}"
        for name, each in results.items()
    ]
    if dist.get_rank() == 0:
        print(json.dumps(results) if options.json else "\n".join(lines), flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
