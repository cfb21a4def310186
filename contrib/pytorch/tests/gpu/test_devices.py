"""Which device a group is on, and what becomes of tensors that are elsewhere."""

import os
import subprocess
import sys
from pathlib import Path

import musa
import pytest
import torch
import torch.distributed as dist
from infiniccl.groups import make_backend
from samples import blank, data, holds, late

SUM = data(0) + data(1)


def device(index):
    return torch.device("musa", index)


@pytest.fixture(autouse=True)
def on_the_first_device():
    """As a script begins."""
    yield
    musa.set_device(0)


def is_on(gpu, group=None):
    """On the vendor's backend, only a tensor on the group's device stays off the host."""
    tensor = late(data(dist.get_rank()), gpu)
    before = musa.bytes_to_host()
    dist.all_reduce(tensor, group=group)
    stayed = musa.bytes_to_host() == before
    assert holds(tensor, SUM)
    return stayed


def test_device_id_picks_the_gpu(world, rank):
    musa.set_device(1)
    with world("mccl", device_id=device(3 - rank)):
        assert is_on(device(3 - rank)) and is_on(device(3 - rank), dist.new_group())
        assert musa.current_device() == 1


def test_the_current_device_comes_next(world, rank):
    musa.set_device(2 + rank)
    with world("mccl"):
        assert is_on(device(2 + rank))


def test_the_guess_is_local_rank_or_else_the_rank(world, rank, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", str(musa.DEVICES + 2 - rank))
    with world("mccl"):
        assert is_on(device(2 - rank))
        assert musa.current_device() == 0
    monkeypatch.delenv("LOCAL_RANK")
    with world("mccl"):
        assert is_on(device(rank))


def test_another_gpu_goes_through_the_host_with_one_warning(world, rank, capfd, recwarn):
    """On rank 0 only. The warning comes once in a process, so no other test may cause it."""
    own = device(rank)
    used = device(3) if rank == 0 else own
    for library in ("mccl", "native"):
        with world(library, device_id=own):
            if library == "mccl":
                assert is_on(used) == (used == own)
            tensor, output = late(data(rank), used), blank(used)
            work = dist.all_reduce(tensor, async_op=True)
            with musa.Stream(used):
                work.wait()
                assert holds(tensor, SUM)
            send = dist.isend(late(data(rank), used), 1 - rank)
            dist.recv(output, 1 - rank)
            assert holds(output, data(1 - rank))
            send.wait()
    said = capfd.readouterr().err + "".join(str(warning.message) for warning in recwarn)
    warning = "group is on musa:0, so tensors on musa:3 are copied through host memory"
    assert said.count("infiniccl:") == said.count(warning) == (rank == 0)


def test_gloo_keeps_the_host_tensors_that_it_is_given(world, rank):
    with world("mccl", "cpu:gloo,musa:infiniccl"):
        gloo, ours = (dist.group.WORLD._get_backend(torch.device(name)) for name in ("cpu", "musa"))
        assert (gloo.name(), ours.name()) == ("gloo", "infiniccl")
        assert is_on(device(rank))
        calls, host = ours._get_sequence_number_for_group(), data(rank)
        dist.all_reduce(host)
        assert holds(host, SUM) and ours._get_sequence_number_for_group() == calls > 0


def test_a_third_rank_without_a_gpu(world, rank):
    third = None
    if rank == 0:
        script = Path(__file__).with_name("without_gpu.py")
        variables = os.environ | {"ICCL_BACKEND": "hybrid", "ICCL_DEVICE": "cpu"}
        third = subprocess.Popen([sys.executable, script, "mixed"], env=variables)
    gpu = device(rank)
    with world("hybrid", size=3, name="mixed"):
        for asynchronous in (False, True):
            tensor = late(data(rank), gpu)
            if work := dist.all_reduce(tensor, async_op=asynchronous):
                work.wait()
            assert holds(tensor, SUM + 1)
        output = blank(gpu)
        dist.send(late(data(rank), gpu), 2)
        dist.recv(output, 2)
        assert holds(output, data(rank) + SUM + 1)
    assert third is None or third.wait() == 0


def test_a_wrong_guess_moves_the_group_at_its_first_device_tensor(world, rank):
    """Only rank 1's is wrong. The receive that rank 0 has posted by then stays good."""
    used, host = device(3 * rank), data(rank)
    with world("mccl"):
        dist.all_reduce(host)
        work = dist.irecv(host, 1) if rank == 0 else None
        is_on(used)  # making a communicator copies a little too
        assert is_on(used)
        work.wait() if work else dist.send(data(1), 0)
        assert holds(host, data(1) if rank == 0 else SUM)


def test_under_the_name_nccl_a_barrier_waits_for_the_stream(world, rank):
    with world("mccl", device_id=device(rank)), musa.Stream(device(rank)):
        store = dist.PrefixStore("nccl", dist.distributed_c10d._get_default_store())
        backend = make_backend(store, rank, 2, dist.default_pg_timeout, "nccl", device(rank))
        tensor = late(data(rank), device(rank))
        options = dist.BarrierOptions()
        options.asyncOp = False
        backend.barrier(options)
        with musa.Stream(device(rank)):
            assert holds(tensor, data(rank))
        backend.shutdown()
