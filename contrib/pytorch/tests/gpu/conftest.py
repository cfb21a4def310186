"""Two ranks of torchrun run the tests of this folder, in step."""

import contextlib
import itertools
import os
from datetime import timedelta

import musa
import pytest
import torch
import torch.distributed as dist

PATIENCE = timedelta(seconds=60)

musa.install()


@pytest.fixture(scope="session")
def rank():
    return int(os.environ["RANK"])


@pytest.fixture(scope="session")
def world(rank):
    """A default group for the length of a `with`, on one of libinfiniccl's backends."""
    store = dist.TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
    numbers = itertools.count()

    @contextlib.contextmanager
    def make(library, backend="infiniccl", size=2, name=None, **options):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("ICCL_BACKEND", library)
            patch.setenv("GLOO_SOCKET_IFNAME", "lo")
            options["store"] = dist.PrefixStore(name or f"world{next(numbers)}", store)
            dist.init_process_group(
                backend, rank=rank, world_size=size, timeout=PATIENCE, **options
            )
            yield
            dist.barrier()
            dist.destroy_process_group()

    return make


@pytest.fixture(scope="module", params=["mccl", "native"])
def gpu(request, world, rank):
    """The group's device, with a stream other than the default one current."""
    device = torch.device("musa", 2 + rank)
    with world(request.param, device_id=device), musa.Stream(device):
        yield device
