"""We are a Backend under PyTorch's own ProcessGroup, and so have what gloo's groups have."""

import json
import os
import threading
from datetime import timedelta

import infiniccl
import pytest
import torch
import torch.distributed as dist
from infiniccl.build import RELEASE
from infiniccl.groups import backends_of
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Shard, distribute_tensor


def total(value, group):
    tensor = torch.tensor([value])
    dist.all_reduce(tensor, group=group)
    return tensor.item()


def profiled_calls(action):
    with torch.profiler.profile(record_shapes=True) as profile:
        action()
    names = ("infiniccl:", "gloo:")
    return [(e.name, e.input_shapes) for e in profile.events() if e.name.startswith(names)]


def test_the_groups_own_methods(gloo, rank, size):
    group, tensor = dist.group.WORLD, torch.tensor([rank])
    assert type(group) is dist.ProcessGroup and isinstance(group, infiniccl.ProcessGroupInfiniCCL)
    assert not isinstance(gloo, infiniccl.ProcessGroupInfiniCCL)
    group.allreduce(tensor).wait()
    assert tensor.item() == sum(range(size))
    tensor.fill_(rank)
    group.broadcast(tensor, 1).wait()
    assert tensor.item() == 1


def test_the_profiler_sees_each_call(rank, size):
    def calls():
        dist.all_reduce(torch.ones(3, 2))
        dist.broadcast(torch.ones(5), 0, async_op=True).wait()
        sent = dist.isend(torch.ones(7), (rank + 1) % size)
        dist.recv(torch.ones(7), (rank - 1) % size)
        sent.wait()

    assert profiled_calls(calls) == [
        ("infiniccl:all_reduce", [[3, 2]]),
        ("infiniccl:broadcast", [[5]]),
        ("infiniccl:send", [[7]]),
        ("infiniccl:recv", [[7]]),
    ]


@pytest.mark.parametrize(
    ("backend", "serving"),
    [("cpu:gloo,cuda:infiniccl", "gloo"), ("cpu:infiniccl", "infiniccl"), ("cpu:gloo", "gloo")],
)
def test_a_backend_for_each_device(backend, serving):
    own = dist.new_group(backend=backend)
    assert dist.get_backend(own) == backend
    calls = profiled_calls(lambda: total(1, own))
    assert [name for name, _ in calls] == [f"{serving}:all_reduce"]
    assert own.name() != "undefined"
    torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2), process_group=own)
    dist.destroy_process_group(own)


def test_the_flight_recorder_tells_a_call_that_hangs(group, gloo, rank):
    def entries():
        named = {"backend": "infiniccl"} if RELEASE >= (2, 15) else {}
        dump = json.loads(torch._C._distributed_c10d._dump_fr_trace_json(**named))
        ours = (e for e in dump["entries"] if e["process_group"][0] == group.group_name)
        return [(e["profiling_name"], e["input_sizes"], e["state"]) for e in ours]

    dist.broadcast(torch.ones(2), 0, group)
    if rank == 0:
        work = dist.all_reduce(torch.ones(3), group=group, async_op=True)
        assert entries() == [
            ("infiniccl:broadcast", [[2]], "completed"),
            ("infiniccl:all_reduce", [[3]], "scheduled"),
        ]
    dist.barrier(gloo)
    work.wait() if rank == 0 else dist.all_reduce(torch.ones(3), group=group)
    dist.barrier(group)
    assert entries()[1] == ("infiniccl:all_reduce", [[3]], "completed")


@pytest.mark.parametrize(
    ("everyone", "absent", "named"), [(False, [2], "Rank 2"), (True, [1, 2], "Ranks 1, 2")]
)
def test_monitored_barrier_names_the_absent(everyone, absent, named, group, gloo, rank):
    dist.monitored_barrier(group)
    if rank == 0:
        with pytest.raises(RuntimeError, match=f"^{named} failed to pass monitoredBarrier in 2000"):
            dist.monitored_barrier(group, timedelta(seconds=2), everyone)
    elif rank not in absent:
        with pytest.raises(RuntimeError, match=f"Rank {rank} successfully reached"):
            dist.monitored_barrier(group)
    dist.barrier(gloo)


def test_split_group(groups_of_some_ranks, rank):
    pair = dist.split_group(split_ranks=[[0, 2]])
    assert isinstance(pair, dist.ProcessGroup) == (rank != 1)
    if rank != 1:
        assert dist.get_process_group_ranks(pair) == [0, 2] and backends_of(pair)
        assert total(rank + 1, pair) == 4
        alone = dist.split_group(pair, [[0], [1]])
        assert total(rank, alone) == rank
        dist.destroy_process_group(alone)
        dist.destroy_process_group(pair)


def test_a_distributed_tensor(size):
    whole = torch.arange(6.0 * size).view(2 * size, 3)
    spread = distribute_tensor(whole, init_device_mesh("cpu", (size,)), [Shard(0)])
    assert torch.equal((spread.t() @ spread).full_tensor(), whole.t() @ whole)


def test_coalesced_calls_share_a_work(size):
    tensors = [torch.ones(100_000), torch.ones(3)]
    with dist._coalescing_manager(device=torch.device("cpu"), async_ops=True) as manager:
        for tensor in tensors:
            dist.all_reduce(tensor)
    assert len(manager.works[0].get_future().wait()) == 2
    manager.wait()
    assert all(tensor.eq(size).all() for tensor in tensors)


def test_a_group_costs_no_thread_or_descriptor(size):
    def held():
        return len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))

    before = held()
    groups = [dist.new_group() for _ in range(20)]
    assert all(total(1, each) == size for each in groups)
    # The latest rendezvous may still be ending.
    assert all(now < then + 10 for now, then in zip(held(), before, strict=True))
    for each in groups:
        dist.destroy_process_group(each)


def test_asynchronous_calls_start_no_python_thread(group, rank, size):
    before = threading.active_count()
    works = [dist.all_reduce(torch.ones(100_000), group=group, async_op=True)]
    works += [dist.isend(torch.ones(1), (rank + 1) % size, group)]
    works += [dist.irecv(torch.ones(1), (rank - 1) % size, group)]
    assert all(work.wait() for work in works)
    assert threading.active_count() <= before


def test_set_compression_refuses_what_it_cannot_do(group, gloo, size):
    with pytest.raises(ValueError, match="does not run on InfiniCCL"):
        infiniccl.set_compression("int8", gloo)
    with pytest.raises(dist.DistBackendError, match="int9"):
        infiniccl.set_compression("int9", group)
    assert total(1, group) == size
