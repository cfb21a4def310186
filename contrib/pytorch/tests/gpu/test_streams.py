"""The order of calls and streams, on the native backend and on the vendor's."""

import musa
import pytest
import torch
import torch.distributed as dist
from samples import COUNT, blank, data, holds, late

SUM = data(0) + data(1)

# PyTorch has renamed these two.
all_gather_single = getattr(dist, "all_gather_single", None) or dist.all_gather_into_tensor
reduce_scatter_single = getattr(dist, "reduce_scatter_single", None) or dist.reduce_scatter_tensor


def all_reduce(gpu, rank, step=1, **how):
    tensor = late(data(rank), gpu, step)
    return dist.all_reduce(tensor, **how), tensor, SUM


def broadcast(gpu, rank, step=1, **how):
    tensor = late(data(rank), gpu, step)
    return dist.broadcast(tensor, 1, **how), tensor, data(1)


def all_gather(gpu, rank, step=1, **how):
    output = blank(gpu, 2 * COUNT, step)
    work = all_gather_single(output, late(data(rank), gpu, step), **how)
    return work, output, torch.cat([data(0), data(1)])


def reduce_scatter(gpu, rank, step=1, **how):
    output = blank(gpu, COUNT // 2, step)
    work = reduce_scatter_single(output, late(data(rank), gpu, step), **how)
    return work, output, SUM.chunk(2)[rank]


def all_to_all(gpu, rank, step=1, **how):
    output = blank(gpu, COUNT, step)
    work = dist.all_to_all_single(output, late(data(rank), gpu, step), **how)
    return work, output, torch.cat([data(peer).chunk(2)[rank] for peer in range(2)])


COLLECTIVES = [all_reduce, broadcast, all_gather, reduce_scatter, all_to_all]
layouts = pytest.mark.parametrize("step", [1, 3], ids=["dense", "strided"])


@layouts
def test_blocking_calls_are_on_the_current_stream(gpu, rank, step):
    for collective in COLLECTIVES:
        _, output, expected = collective(gpu, rank, step)
        assert holds(output, expected), collective
        assert not musa.users(output)


@layouts
def test_asynchronous_calls_follow_the_caller_and_precede_the_waiter(gpu, rank, step):
    for collective in COLLECTIVES:
        work, output, expected = collective(gpu, rank, step, async_op=True)
        with musa.Stream(gpu):
            work.wait()
            assert holds(output, expected), collective
        assert work.is_completed()


@layouts
def test_a_callback_follows_its_call_and_precedes_the_waiter(gpu, rank, step):
    def copy_late(future):
        musa.dawdle(musa.current_stream(gpu))
        return future.value()[0].clone()

    def copy_at_once(future):
        return future.value()[0].clone()

    for callback in (copy_late, copy_at_once):
        work, _, expected = all_reduce(gpu, rank, step, async_op=True)
        future = work.get_future().then(callback)
        with musa.Stream(gpu):
            assert holds(future.wait(), expected), callback


def test_a_call_that_a_callback_makes_follows_the_first(gpu, rank):
    def again(future):
        return dist.all_reduce(future.value()[0], async_op=True).get_future().wait()[0]

    work, _, expected = all_reduce(gpu, rank, async_op=True)
    with musa.Stream(gpu):
        assert holds(work.get_future().then(again).wait(), 2 * expected)


def test_a_busy_stream_holds_up_an_asynchronous_call_but_not_its_caller(gpu, rank):
    tensors = [blank(gpu), blank(gpu)]
    with musa.held(musa.current_stream(gpu)):
        works = [dist.all_reduce(tensor.copy_(data(rank)), async_op=True) for tensor in tensors]
        assert not any(work.is_completed() for work in works)
    for work, tensor in zip(works, tensors, strict=True):
        work.wait()
        assert holds(tensor, SUM)


def test_a_blocking_call_behind_an_asynchronous_one_keeps_its_stream(gpu, rank):
    second = blank(gpu)
    with musa.Stream(gpu):
        work, first, _ = all_reduce(gpu, rank, async_op=True)
    for _ in range(3):  # to outlast the first
        musa.dawdle(musa.current_stream(gpu))
    dist.all_reduce(second.copy_(data(rank) + 1))
    assert holds(second, SUM + 2)
    work.wait()
    assert holds(first, SUM)


def test_memory_is_recorded_on_the_side_stream(gpu, rank):
    tensor, output = data(rank).to(gpu), blank(gpu, 2 * COUNT)
    all_gather_single(output, tensor, async_op=True).wait()
    [side], current = musa.users(tensor), musa.current_stream(gpu)
    assert musa.users(output) == [side] and side != current

    output = blank(gpu, 2 * COUNT)
    with musa.held(side):
        all_gather_single(output, data(rank).to(gpu), async_op=True)  # and drops its input
        assert holds(output, torch.zeros(2 * COUNT))
    dist.barrier()
    side.synchronize()
    assert holds(output, torch.cat([data(0), data(1)]))


@pytest.mark.parametrize("count, step", [(10, 1), (COUNT, 3), (1 << 20, 1)])
def test_messages_both_ways_at_once(gpu, rank, count, step):
    peer = 1 - rank
    for _ in range(2):  # the first may also make the channels, which outlasts the late input
        output = blank(gpu, count, step)
        works = [dist.isend(late(data(rank, count), gpu, step), peer), dist.irecv(output, peer)]
        with musa.Stream(gpu):
            works[1].wait()
            assert holds(output, data(peer, count))
        works[0].wait()


def test_a_receive_follows_what_the_caller_has_written(gpu, rank):
    for _ in range(2):
        tensor = late(data(7), gpu) if rank == 0 else data(1).to(gpu)
        (dist.recv if rank == 0 else dist.send)(tensor, 1 - rank)
        assert holds(tensor, data(1))


def test_messages_in_another_order_than_their_receives(gpu, rank):
    peer, outputs = 1 - rank, [blank(gpu), blank(gpu)]
    sends = [dist.isend(late(data(rank) + tag, gpu), peer, tag=tag) for tag in (0, 1)]
    for tag in (1, 0):
        dist.recv(outputs[tag], peer, tag=tag)
        assert holds(outputs[tag], data(peer) + tag)
    for send in sends:
        send.wait()


def test_host_tensors_share_the_group(gpu, rank):
    group = dist.group.WORLD
    assert group._get_backend(torch.device("cpu")) is group._get_backend(gpu)
    work, tensor, _ = all_reduce(gpu, rank, async_op=True)
    host = data(rank) + 1
    dist.all_reduce(host)
    work.wait()
    assert holds(host, SUM + 2) and holds(tensor, SUM)

    # The ranks need not agree on where their tensors are.
    either = late(data(rank), gpu) if rank == 0 else data(rank)
    dist.all_reduce(either)
    assert holds(either, SUM)


def test_a_step_of_distributed_data_parallel(gpu, rank):
    def model(weight):
        layer = torch.nn.Linear(4, 3, bias=False)
        layer.weight.data = torch.arange(12.0).view(3, 4) + weight
        return layer

    def batch(rank):
        return torch.arange(8.0).view(2, 4) + rank

    alone = model(0)
    (alone(torch.cat([batch(0), batch(1)])).square().sum() / 2).backward()
    parallel = torch.nn.parallel.DistributedDataParallel(model(rank).to(gpu))
    loss = parallel(batch(rank).to(gpu)).square().sum()
    if rank == 1:
        parallel.module.weight.register_hook(lambda _: musa.dawdle(musa.current_stream(gpu)))
    loss.backward()
    assert holds(parallel.module.weight.grad, alone.weight.grad)
