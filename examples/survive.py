"""Trains train.py's transformer, and goes on when ranks are lost.

Usage: srun --iccl-survive=yes -n 4 python survive.py --lose=2
"""

import argparse
import os
import random
import signal
import threading
from pathlib import Path

import infiniccl
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from train import Transformer, batch


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lose", type=int, default=0, help="ranks, killed at random moments")
    parser.add_argument("--seed", type=int, default=0, help="of those ranks and moments")
    parser.add_argument("--text", type=Path, default=argparse.__file__, help="(argparse's source)")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--rows", type=int, default=12, help="of all ranks in a step")
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--layers", type=int, default=2)
    return parser.parse_args()


def plan_death(options: argparse.Namespace) -> tuple[int | None, threading.Timer]:
    """Stands for a node that fails: the step at which this rank starts a timer that kills it."""
    chance = random.Random(options.seed)
    victims = chance.sample(range(dist.get_world_size()), options.lose)
    steps = {rank: chance.randrange(options.steps * 3 // 4) for rank in victims}
    timer = threading.Timer(chance.uniform(0, 0.05), os.kill, [os.getpid(), signal.SIGKILL])
    return steps.get(dist.get_rank()), timer


def main() -> None:
    options = parse_arguments()
    dist.init_process_group("infiniccl")
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
        torch.cuda.set_device(device)
    fatal_step, timer = plan_death(options)

    torch.manual_seed(0)
    text = torch.frombuffer(bytearray(options.text.read_bytes()), dtype=torch.uint8)
    model = DistributedDataParallel(Transformer(options.width, options.layers).to(device))
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, options.steps)

    survivors = infiniccl.Survivors(model, optimizer, scheduler)
    for step in survivors.steps(options.steps):
        if step == fatal_step and not timer.is_alive():
            timer.start()
        with survivors:
            # Rank and size change with each loss. The survivors share out the same rows.
            rank, size = dist.get_rank(), dist.get_world_size()
            rows = batch(text, step, options.rows).tensor_split(size)[rank].to(device)
            optimizer.zero_grad()
            (model(rows) * len(rows) * size / options.rows).backward()
            optimizer.step()
            scheduler.step()

    if dist.get_rank() == 0:
        with torch.no_grad():
            loss = model.module(batch(text, options.steps, 64).to(device))
        print(f"ranks {infiniccl.original_ranks()} have finished: loss {loss:.6f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
