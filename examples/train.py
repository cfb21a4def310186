"""Trains a small transformer to predict the next byte of a text.

Usage: srun --iccl python train.py, or torchrun --nproc-per-node=2 train.py
"""

import argparse
import os
import statistics
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

CONTEXT = 64


class Transformer(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.bytes = nn.Embedding(256, width)
        self.places = nn.Parameter(torch.randn(CONTEXT, width))
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(width, 4, 4 * width, 0, batch_first=True, norm_first=True)
            for _ in range(layers)
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 256))

    def forward(self, text: Tensor) -> Tensor:
        """The loss on rows of CONTEXT + 1 bytes."""
        mask = nn.Transformer.generate_square_subsequent_mask(CONTEXT, device=text.device)
        state = self.bytes(text[:, :-1]) + self.places
        for block in self.blocks:
            state = block(state, mask, is_causal=True)
        return nn.functional.cross_entropy(self.head(state).flatten(0, 1), text[:, 1:].flatten())


def batch(text: Tensor, step: int, rows: int) -> Tensor:
    """All ranks' rows of one step."""
    windows = text.unfold(0, CONTEXT + 1, 1)
    generator = torch.Generator().manual_seed(step)
    return windows[torch.randint(len(windows), (rows,), generator=generator)].long()


def shard(model: Transformer, device: torch.device) -> nn.Module:
    from torch.distributed.fsdp import fully_shard

    mesh = dist.device_mesh.init_device_mesh(device.type, (dist.get_world_size(),))
    for module in [*model.blocks, model]:
        fully_shard(module, mesh=mesh)
    return model


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="infiniccl")
    parser.add_argument("--shard", action="store_true", help="FSDP, not DistributedDataParallel")
    parser.add_argument("--text", type=Path, default=argparse.__file__, help="(argparse's source)")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--rows", type=int, default=4, help="of each rank in a step")
    parser.add_argument("--width", type=int, default=256)
    parser.add_argument("--layers", type=int, default=4)
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    dist.init_process_group(options.backend)
    rank, size = dist.get_rank(), dist.get_world_size()
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
        torch.cuda.set_device(device)

    torch.manual_seed(0)
    text = torch.frombuffer(bytearray(options.text.read_bytes()), dtype=torch.uint8)
    plain = Transformer(options.width, options.layers).to(device)
    weights = sum(parameter.numel() for parameter in plain.parameters())
    # Several buckets, so that the first travel while the backward pass makes the others.
    model = (
        shard(plain, device) if options.shard else DistributedDataParallel(plain, bucket_cap_mb=2)
    )
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3, fused=True)

    losses, seconds = [], []
    for step in range(options.steps):
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = model(batch(text, step, options.rows * size).chunk(size)[rank].to(device))
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        seconds.append(time.perf_counter() - start)

    total = torch.tensor(statistics.mean(losses[-10:]))
    dist.all_reduce(total)
    if rank == 0:
        print(
            f"{size} ranks, {weights} weights: loss {total / size:.4f} over the last 10 steps, "
            f"{statistics.median(seconds) * 1000:.0f} ms a step"
        )
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
