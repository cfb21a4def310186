"""Times a step of DistributedDataParallel on gloo, on infiniccl, and on infiniccl with int8.

They take turns in the same processes, on the model of examples/train.py, which must be on the path.
Usage: PYTHONPATH=examples srun --iccl python contrib/measure/ddp.py
"""

import argparse
import itertools
import json
import statistics
import time
from typing import Any

import infiniccl
import torch
import torch.distributed as dist
import train
from torch.nn.parallel import DistributedDataParallel

WARM_UP_TURNS, STEPS_IN_A_TURN = 1, 4
TEXT = torch.arange(1 << 16) ** 2 % 251


def make_model(options: argparse.Namespace) -> DistributedDataParallel:
    torch.manual_seed(0)
    plain = train.Transformer(options.width, options.layers)
    for block in plain.blocks if options.sleep else []:
        block.register_forward_hook(lambda *_: time.sleep(options.sleep / 1000))
        block.register_full_backward_pre_hook(lambda *_: time.sleep(2 * options.sleep / 1000))
    return DistributedDataParallel(plain, bucket_cap_mb=options.bucket)


def measure(options: argparse.Namespace) -> dict[str, float]:
    """The median step of each, in milliseconds."""
    backends = {"gloo": "gloo", "infiniccl": "infiniccl", "int8": "infiniccl"}
    groups: dict[str, Any] = {name: dist.new_group(backend=backends[name]) for name in backends}
    infiniccl.set_compression("int8", groups["int8"])
    model = make_model(options)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)

    def backward(name: str, seed: int) -> None:
        # One model serves all, since where a model lies in memory changes its speed.
        model.reducer._update_process_group(groups[name])
        optimizer.zero_grad()
        model(
            train.batch(TEXT, seed * dist.get_world_size() + dist.get_rank(), options.rows)
        ).backward()

    def gradients(name: str) -> torch.Tensor:
        backward(name, 0)
        return torch.cat(
            [each.grad.flatten() for each in model.parameters() if each.grad is not None]
        )

    truth = gradients("gloo")
    for name, tolerance in [("infiniccl", 1e-6), ("int8", 0.02)]:
        if (gradients(name) - truth).norm() > tolerance * truth.norm():
            raise SystemExit(f"{name} gave wrong gradients")

    seconds: dict[str, list[float]] = {name: [] for name in groups}
    for turn in range(WARM_UP_TURNS + options.turns):
        for name, step in itertools.product(groups, range(STEPS_IN_A_TURN)):
            start = time.perf_counter()
            backward(name, turn * STEPS_IN_A_TURN + step)
            optimizer.step()
            if turn >= WARM_UP_TURNS:
                seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) * 1000 for name, times in seconds.items()}


def parse_arguments(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=4, help="of each rank in a step")
    parser.add_argument("--width", type=int, default=256)
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--bucket", type=float, default=2, help="MiB")
    parser.add_argument(
        "--sleep", type=float, default=0, help="ms in each layer, twice in backward"
    )
    parser.add_argument("--turns", type=int, default=25)
    parser.add_argument("--json", action="store_true")
    return parser.parse_args(arguments)


def main() -> None:
    options = parse_arguments()
    dist.init_process_group("infiniccl")
    results = measure(options)
    lines = [
        f"{name:<10} {ms:7.1f} ms  {results['gloo'] / ms:5.2f}x" for name, ms in results.items()
    ]
    if dist.get_rank() == 0:
        print(json.dumps(results) if options.json else "\n".join(lines), flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
