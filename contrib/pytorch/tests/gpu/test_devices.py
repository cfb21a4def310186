"""Which device a group is on, and what becomes of tensors that are elsewhere."""

import os
import subprocess
import sys
from pathlib import Path

import musa
import pytest
import torch
import torch.distributed as dist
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
