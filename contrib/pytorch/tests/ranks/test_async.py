"""Overlap is shown by order, not by the clock: gloo holds a rank back until the others have moved."""

import threading
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist


def test_a_call_returns_before_the_others_come_and_ends_unattended(gloo, rank, size):
    tensor, called = torch.ones(100_000), threading.Event()
    if rank == 0:
        dist.barrier(gloo)
    work = dist.all_reduce(tensor, async_op=True)
    future = work.get_future().then(lambda done: (called.set(), done.value()[0] * 2)[1])
    if rank != 0:
        assert not work.is_completed() and not future.done()
        with pytest.raises(dist.DistBackendError, match="still runs"):
            work.wait(timedelta(milliseconds=20))
        dist.barrier(gloo)
    assert called.wait(60)
    assert work.is_completed() and work.is_success() and work.result()[0] is tensor
    assert future.wait().eq(2 * size).all()


def test_a_blocked_call_releases_the_gil(gloo, rank, size):
    tensor, entered = torch.ones(1), threading.Event()

    def let_rank_0_go():
        entered.wait()
        threading.Event().wait(0.05)
        dist.barrier(gloo)

    helper = threading.Thread(target=let_rank_0_go)
    helper.start()
    entered.set()
    if rank == 0:
        helper.join()
    dist.all_reduce(tensor)
    helper.join()
    assert tensor.item() == size


def test_calls_keep_their_order_whichever_are_asynchronous(rank, size):
    tensor, expected, works = torch.ones(2000, dtype=torch.int64), 1, []
    for step in range(300):
        op = dist.ReduceOp.SUM if step % 15 == 0 else dist.ReduceOp.MAX
        works.append(dist.all_reduce(tensor, op, async_op=(step + rank) % (rank + 2) > 0))
        expected *= size if step % 15 == 0 else 1
    dist.barrier()
    assert all(work.is_completed() for work in works if work)
    assert tensor.eq(expected).all()


def test_a_callback_may_make_a_call_and_wait_for_it(size):
    def again(done):
        return dist.all_reduce(done.value()[0], async_op=True).get_future().wait()

    futures = [
        dist.all_reduce(torch.ones(count), async_op=True).get_future().then(again)
        for count in range(1, 200)
    ]
    assert all(future.wait()[0].eq(size * size).all() for future in futures)


def test_destroy_lets_calls_end(size):
    own, tensor = dist.new_group(), torch.ones(500_000)
    work = dist.all_reduce(tensor, group=own, async_op=True)
    dist.destroy_process_group(own)
    assert work.is_completed() and tensor.eq(size).all()
    with pytest.raises(dist.DistBackendError, match="destroyed"):
        own.allreduce([tensor])


def test_a_callbacks_call_has_one_place_whether_or_not_its_call_has_ended(gloo, rank, size):
    """The last rank takes the future once its call has ended, and the others before that."""
    tensors, is_last = [torch.full((4,), value) for value in (0, 1, 100)], rank == size - 1
    if is_last:
        dist.barrier(gloo)
    works = [dist.all_reduce(tensor, async_op=True) for tensor in tensors[:2]]
    if is_last:
        works[1].wait()
    future = works[0].get_future().then(lambda _: dist.all_reduce(tensors[2]))
    if not is_last:
        dist.barrier(gloo)
    future.wait(), works[1].wait()
    assert [tensor[0] for tensor in tensors] == [0, size, 100 * size]


def test_a_callback_may_wait_for_a_later_call(gloo, rank, size):
    tensor = torch.ones(4)
    if rank == 0:
        dist.barrier(gloo)
    first, second = dist.barrier(async_op=True), dist.all_reduce(tensor, async_op=True)
    future = first.get_future().then(lambda _: second.wait())
    if rank != 0:
        dist.barrier(gloo)
    assert future.wait() and tensor.eq(size).all()


def test_a_queued_call_keeps_the_memory_that_it_was_given(gloo, rank, size):
    tensor = torch.ones(4)
    memory = tensor.data
    if rank == 0:
        dist.barrier(gloo)
    dist.barrier(async_op=True)
    work = dist.all_reduce(tensor, async_op=True)
    tensor.data = torch.full((4,), 50.0)
    if rank != 0:
        dist.barrier(gloo)
    work.wait()
    assert memory.eq(size).all() and tensor.eq(50).all()
