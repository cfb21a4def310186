"""The example's model, against the same training in a process that makes no collective."""

import functools
import time
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
import train
from torch.distributed import checkpoint
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from torch.nn.parallel import DistributedDataParallel

TEXT = torch.tensor(list(Path(train.__file__).read_bytes()))


def new_model(seed=0):
    torch.manual_seed(seed)
    return train.Transformer(32, 2)


def fit(model, rank, size):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for step in range(6):
        optimizer.zero_grad()
        model(train.batch(TEXT, step, 2 * dist.get_world_size()).chunk(size)[rank]).backward()
        optimizer.step()
    return list(model.parameters())


@functools.cache
def single_process():
    weights = fit(new_model(), 0, 1)
    assert all(
        (new - old).abs().max() > 1e-4
        for new, old in zip(weights, new_model().parameters(), strict=True)
    )
    return weights


@pytest.mark.parametrize(
    "options", [{}, {"find_unused_parameters": True}, {"hook": allreduce_hook}]
)
def test_data_parallel_reaches_the_same_weights(options, rank, size):
    hook = options.pop("hook", None)
    model = DistributedDataParallel(new_model(seed=rank), bucket_cap_mb=0.02, **options)
    if hook:
        model.register_comm_hook(None, hook)
    torch.testing.assert_close(fit(model, rank, size), single_process(), rtol=1e-5, atol=1e-5)


def test_a_compiled_model_reaches_the_same_weights(rank, size):
    replicated = DistributedDataParallel(new_model(seed=rank), bucket_cap_mb=1)
    weights = fit(torch.compile(replicated, backend="eager"), rank, size)
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"]
    torch.testing.assert_close(weights, single_process(), rtol=1e-5, atol=1e-5)


def test_sparse_gradients_are_averaged(rank, size):
    model = DistributedDataParallel(torch.nn.Embedding(size + 1, 2, sparse=True))
    model(torch.tensor([rank, size])).sum().backward()
    gradient = model.module.weight.grad
    assert gradient.is_sparse
    torch.testing.assert_close(gradient.to_dense()[:, 0], torch.tensor([1 / size] * size + [1]))


def test_sharded_reaches_the_same_weights(rank, size):
    shards = fit(train.shard(new_model(), torch.device("cpu")), rank, size)
    assert all(shard.to_local().numel() < shard.numel() for shard in shards)
    weights = [shard.full_tensor() for shard in shards]
    torch.testing.assert_close(weights, single_process(), rtol=1e-5, atol=1e-5)


def test_buckets_are_reduced_while_backward_runs(gloo, rank, size):
    """Rank 0 starts only when the others have reached the first layer. There, all await a bucket."""
    plain = torch.nn.Sequential(*(torch.nn.Linear(600, 600, bias=False) for _ in range(3)))
    model = DistributedDataParallel(plain, bucket_cap_mb=1, gradient_as_bucket_view=True)
    for _ in range(2):
        model(torch.ones(1, 600)).sum().backward()
    model.zero_grad()
    reduced = []

    def at_first_layer(_):
        if rank != 0:
            dist.barrier(gloo)
        deadline = time.monotonic() + 60
        while not plain[2].weight.grad.all() and time.monotonic() < deadline:
            time.sleep(0.001)
        reduced.append(plain[2].weight.grad.all().item())

    plain[0].weight.register_hook(at_first_layer)
    loss = model(torch.full((1, 600), float(rank == 0))).sum()
    if rank == 0:
        dist.barrier(gloo)
    loss.backward()
    assert reduced == [True]


def test_backward_raises_the_librarys_message(group, rank):
    model = DistributedDataParallel(torch.nn.Linear(2, 2), process_group=group)
    loss = model(torch.ones(2)).sum()
    dist.barrier()
    if rank == 1:
        group.abort()
    else:
        with pytest.raises(RuntimeError, match=r"rank 1 on \S+ aborted"):
            loss.backward()


def test_a_sharded_checkpoint_is_saved_in_the_background(tmp_path):
    folders = [tmp_path]
    dist.broadcast_object_list(folders)
    saved, loaded = (train.shard(new_model(seed), torch.device("cpu")) for seed in (0, 1))
    checkpoint.async_save(saved.state_dict(), checkpoint_id=folders[0]).result()
    checkpoint.load(loaded.state_dict(), checkpoint_id=folders[0])
    assert torch.equal(loaded.places.full_tensor(), new_model().places)
