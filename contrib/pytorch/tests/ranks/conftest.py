"""Every rank of a job runs the tests of this folder, in step."""

from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional

PATIENCE = timedelta(seconds=60)

if not hasattr(dist, "all_gather_single"):  # the names before PyTorch 2.13
    dist.all_gather_single = dist.all_gather_into_tensor
    dist.reduce_scatter_single = dist.reduce_scatter_tensor
    functional.all_gather_single = functional.all_gather_tensor
    functional.reduce_scatter_single = functional.reduce_scatter_tensor


@pytest.fixture(scope="session", autouse=True)
def world():
    torch.set_num_threads(1)
    dist.init_process_group("infiniccl", timeout=PATIENCE)
    yield
    dist.barrier()
    dist.destroy_process_group()


@pytest.fixture(scope="session")
def gloo(world):
    return dist.new_group(backend="gloo", timeout=PATIENCE)


@pytest.fixture
def group():
    """One that the test may break."""
    own = dist.new_group(timeout=PATIENCE)
    yield own
    dist.barrier()
    dist.destroy_process_group(own)


@pytest.fixture
def rank():
    return dist.get_rank()


@pytest.fixture
def size():
    return dist.get_world_size()


@pytest.fixture
def groups_of_some_ranks():
    """PyTorch names groups by a count, which a group that only some ranks make puts out of step."""
    world = dist.distributed_c10d._world
    count = world.group_count
    yield
    world.group_count = count + 10
