import threading
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from infiniccl import ProcessGroupInfiniCCL

SHORT = timedelta(milliseconds=300)


def set_timeout(group, timeout):
    if hasattr(group, "set_timeout"):
        group.set_timeout(timeout)
    else:
        group._get_backend(torch.device("cpu"))._set_default_timeout(timeout)


@pytest.mark.parametrize("async_op", [False, True])
def test_a_mismatch_raises_the_librarys_message(async_op, group, rank):
    with pytest.raises(dist.DistBackendError, match=r"do not match: .*AllReduce.*5 x Float32"):
        work = dist.all_reduce(torch.ones(4 if rank else 5), group=group, async_op=async_op)
        work.wait()
    with pytest.raises(RuntimeError, match="5 x Float32"):
        dist.barrier(group, async_op=True).get_future().wait()


def test_a_time_out_names_the_absent_rank(group, rank):
    if rank != 1:
        set_timeout(group, SHORT)  # on gloo it is not collective
        with pytest.raises(dist.DistBackendError, match=r"rank 1 on \S+ has not"):
            dist.all_reduce(torch.ones(1), group=group)


def test_ranks_may_ask_for_different_time_outs(rank, size):
    own, tensor = dist.new_group(timeout=timedelta(days=10000 * rank, seconds=60)), torch.ones(1)
    dist.all_reduce(tensor, group=own)
    assert tensor.item() == size
    dist.destroy_process_group(own)


def test_a_receive_times_out(group, rank):
    set_timeout(group, SHORT)
    if rank == 0:
        with pytest.raises(dist.DistBackendError, match="from rank 1 with tag 4 has timed out"):
            dist.recv(torch.ones(1), 1, group, tag=4)


def test_a_barrier_has_its_own_time_out(group, gloo, rank):
    options = dist.BarrierOptions()
    options.timeout, options.asyncOp = SHORT, False
    if rank == 0:
        with pytest.raises(dist.DistBackendError, match="has not ended in"):
            group.barrier(options)
    dist.barrier(gloo)
    if rank != 0:
        dist.barrier(group)


def test_a_barriers_own_time_out_may_be_the_longer(group, rank):
    set_timeout(group, SHORT)
    threading.Event().wait(2 * SHORT.total_seconds() if rank == 1 else 0)
    dist.monitored_barrier(group, timedelta(seconds=60))
    if rank == 0:
        with pytest.raises(dist.DistBackendError, match="timed out after 300ms"):
            dist.barrier(group)


def test_joining_times_out(monkeypatch):
    with pytest.raises(dist.DistBackendError, match="rank 1 of 2 has not joined .* in 0.3 s"):
        ProcessGroupInfiniCCL(dist.HashStore(), 0, 2, SHORT)
    monkeypatch.setenv("ICCL_TIMEOUT", "100MS")
    with pytest.raises(dist.DistBackendError, match="rank 0 of 2 has not joined .* in 0.1 s"):
        ProcessGroupInfiniCCL(dist.HashStore(), 1, 2, dist.default_pg_timeout)


def test_a_store_may_hold_earlier_meetings():
    """As when torchrun restarts its workers. The rank that comes first sees the stale entries."""
    store, sums = dist.HashStore(), []

    def member(rank):
        own, tensor = ProcessGroupInfiniCCL(store, rank, 2, timedelta(seconds=60)), torch.ones(1)
        own.allreduce([tensor]).wait()
        own.shutdown()
        sums.append(tensor.item())

    with pytest.raises(dist.DistBackendError):
        ProcessGroupInfiniCCL(store, 0, 2, timedelta(milliseconds=10))
    for _ in range(2):
        leader = threading.Timer(0.05, member, [0])
        leader.start()
        member(1)
        leader.join()
    assert sums == [2] * 4


@pytest.mark.parametrize("receive", [False, True])
def test_abort_ends_calls_here_and_on_the_others(receive, group, gloo, rank):
    if receive or rank == 1:
        work = dist.irecv(torch.ones(1), 0 if rank == 1 else 1, group)
    else:
        work = dist.all_reduce(torch.ones(1), group=group, async_op=True)
    dist.barrier(gloo)
    if rank == 1:
        group.abort()
    cause = "destroyed or aborted" if rank == 1 else r"rank 1 on \S+ aborted"
    with pytest.raises(dist.DistBackendError, match=cause):
        work.wait()


def test_bad_arguments_leave_the_group_usable(size):
    one, two = torch.ones(1), torch.ones(2)
    for text, call in {
        "sparse tensor with ReduceOp.MAX": lambda: dist.all_reduce(
            one.to_sparse(), dist.ReduceOp.MAX
        ),
        "Float with ReduceOp.BOR": lambda: dist.all_reduce(one, dist.ReduceOp.BOR),
        "Bool with ReduceOp.AVG": lambda: dist.all_reduce(one.bool(), dist.ReduceOp.AVG),
        "output has 1 elements": lambda: dist.all_gather_single(one, two),
        "input has 2 elements": lambda: dist.reduce_scatter_single(two, two, async_op=True),
        "share a type": lambda: dist.all_gather_single(torch.ones(size), one.double()),
        "list has 1 tensors": lambda: dist.all_gather([one], one),
        "list has 2 elements": lambda: dist.gather(one, [two] * size, dist.get_rank()),
        "cannot split 1 rows": lambda: dist.all_to_all_single(one, one),
        "cannot split 2 rows": lambda: dist.all_to_all_single(two, two, [2] * size, [2] * size),
        "no rank 99": lambda: dist.broadcast(one, group_src=99),
    }.items():
        with pytest.raises(ValueError, match=text):
            call()
    dist.all_reduce(one)
    assert one.item() == size
