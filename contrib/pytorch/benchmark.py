"""Times all_reduce of Float32 on infiniccl and on gloo, in turns in the same processes.

Usage: torchrun --nproc-per-node=2 benchmark.py, or srun --iccl python benchmark.py
"""

import argparse
import json
import statistics
import time
from typing import Any

import torch
import torch.distributed as dist

ROUNDS = 7
ROUND_SECONDS = 0.2


def seconds_per_call(tensor: torch.Tensor, group: dist.ProcessGroup, calls: int) -> float:
    """On the slowest rank."""
    dist.barrier(group)
    start = time.perf_counter()
    for _ in range(calls):
        dist.all_reduce(tensor, group=group)
    elapsed = torch.tensor(time.perf_counter() - start, dtype=torch.float64)
    dist.all_reduce(elapsed, dist.ReduceOp.MAX, group)
    return elapsed.item() / calls


def verify(count: int, name: str, group: dist.ProcessGroup) -> None:
    pattern, size = (torch.arange(count) % 251).float(), dist.get_world_size()
    tensor = pattern + dist.get_rank()
    dist.all_reduce(tensor, group=group)
    if not torch.equal(tensor, pattern * size + sum(range(size))):
        raise SystemExit(f"{name} gave a wrong sum of {count} elements")


def measure(count: int, groups: dict[str, dist.ProcessGroup]) -> dict[str, float]:
    """The median round of each backend, in microseconds a call."""
    tensor = torch.zeros(count)
    calls = {}
    for name, group in groups.items():
        verify(count, name, group)
        calls[name] = 1 + int(ROUND_SECONDS / seconds_per_call(tensor, group, 10))
    rounds = [
        {name: seconds_per_call(tensor, group, calls[name]) for name, group in groups.items()}
        for _ in range(ROUNDS)
    ]
    return {name: statistics.median(times[name] for times in rounds) * 1e6 for name in groups}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bytes", type=int, nargs="*", default=[1 << 10, 1 << 16, 1 << 20, 1 << 26])
    parser.add_argument("--json", action="store_true", help="print an object for each size")
    options = parser.parse_args()

    dist.init_process_group("infiniccl")
    groups: dict[str, Any] = {name: dist.new_group(backend=name) for name in ("infiniccl", "gloo")}
    for size in options.bytes:
        ours, gloo = measure(size // 4, groups).values()
        line = f"{size:>10} B  infiniccl {ours:10.1f} us  gloo {gloo:10.1f} us  {gloo / ours:5.1f}x"
        if options.json:
            line = json.dumps({"bytes": size, "infiniccl_us": ours, "gloo_us": gloo})
        if dist.get_rank() == 0:
            print(line, flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
