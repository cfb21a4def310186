"""Every rank of a job runs the tests of this folder, in step."""

from datetime import timedelta

import infiniccl  # noqa: F401
import pytest
import torch
import torch.distributed as dist

PATIENCE = timedelta(seconds=60)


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
