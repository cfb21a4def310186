"""Divides the rest of an epoch among the ranks that are left."""

from collections.abc import Generator
from typing import Any

import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler


def remaining_batches(loader: DataLoader[Any], seen: int) -> Generator[tuple[Any, int], None, None]:
    """Those after the epoch's first `seen` samples, each with what all ranks have seen after it.

    A DistributedSampler deals out one order of the samples, whatever the number of ranks. Resuming
    at a whole round of that deal repeats fewer samples than there are ranks, and misses none.
    """
    sampler, batcher = loader.sampler, loader.batch_sampler
    if not isinstance(sampler, DistributedSampler) or not loader.batch_size:
        raise ValueError("the DataLoader needs a DistributedSampler and a batch_size")
    rank, size, epoch = dist.get_rank(), dist.get_world_size(), sampler.epoch
    if (sampler.rank, sampler.num_replicas) != (rank, size):
        DistributedSampler.__init__(
            sampler, sampler.dataset, size, rank, sampler.shuffle, sampler.seed, sampler.drop_last
        )
        sampler.set_epoch(epoch)
    rounds = seen // size
    # Skips indices, not batches, which would have to be loaded.
    vars(batcher)["sampler"] = list(sampler)[rounds:] if rounds else sampler
    try:
        for batch in loader:
            rounds += loader.batch_size
            yield batch, rounds * size
    finally:
        vars(batcher)["sampler"] = sampler
