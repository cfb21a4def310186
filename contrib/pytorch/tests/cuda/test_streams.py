"""Two ranks run this. Inputs come late on one stream, so a call that is out of order reads zeros."""

from datetime import timedelta

import infiniccl  # noqa: F401
import pytest
import standin
import torch
import torch.distributed as dist

COUNT = 1000
PEERS = range(2)

standin.install()


@pytest.fixture(scope="module", params=["nccl", "native"])
def gpu(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ICCL_BACKEND", request.param)
        dist.init_process_group("infiniccl", timeout=timedelta(seconds=60))
        # Not the one that the package guesses at first.
        where = torch.device("cuda", 1 - dist.get_rank())
        with standin.stream(standin.Stream(where)):
            yield where
        dist.barrier()
        dist.destroy_process_group()


def data(rank):
    return torch.arange(2.0 * COUNT) + 10_000 * rank + 1


def late(values, gpu):
    tensor, stream = standin.empty(len(values), gpu), standin.current.stream
    stream.copy(tensor, torch.zeros_like(values))
    stream.synchronize()
    stream.dawdle()
    # From device memory, since a copy from pageable memory may wait for the stream.
    spare, other = standin.empty(len(values), gpu), standin.Stream(gpu)
    other.copy(spare, values)
    other.synchronize()
    stream.copy(tensor, spare)
    return tensor


def read(tensor):
    values, stream = torch.empty(tensor.numel()), standin.current.stream
    stream.copy(values, tensor)
    stream.synchronize()
    return values


def all_reduce(tensor, **how):
    return dist.all_reduce(tensor, **how), tensor, data(0) + data(1)


def broadcast(tensor, **how):
    return dist.broadcast(tensor, 1, **how), tensor, data(1)


def all_gather(tensor, **how):
    output = standin.empty(4 * COUNT, tensor.device)
    return dist.all_gather_single(output, tensor, **how), output, torch.cat([data(0), data(1)])


def reduce_scatter(tensor, **how):
    output = standin.empty(COUNT, tensor.device)
    expected = (data(0) + data(1)).chunk(2)[dist.get_rank()]
    return dist.reduce_scatter_single(output, tensor, **how), output, expected


def all_to_all(tensor, **how):
    output = standin.empty(2 * COUNT, tensor.device)
    expected = torch.cat([data(peer).chunk(2)[dist.get_rank()] for peer in PEERS])
    return dist.all_to_all_single(output, tensor, **how), output, expected


COLLECTIVES = [all_reduce, broadcast, all_gather, reduce_scatter, all_to_all]


def test_synchronous_calls_are_on_the_current_stream(gpu):
    for collective in COLLECTIVES:
        _, output, expected = collective(late(data(dist.get_rank()), gpu))
        assert torch.equal(read(output), expected), collective


def test_asynchronous_calls_follow_the_caller_and_precede_the_waiter(gpu):
    for collective in COLLECTIVES:
        tensor = late(data(dist.get_rank()), gpu)
        work, output, expected = collective(tensor, async_op=True)
        with standin.stream(standin.Stream(gpu)):
            work.wait()
            assert torch.equal(read(output), expected), collective
        assert work.is_completed()
        assert tensor.users == output.users and standin.current.stream not in tensor.users != []


def test_messages(gpu):
    peer = 1 - dist.get_rank()
    for _ in range(2):  # the first also makes the channels, which outlasts the late input
        output = standin.empty(2 * COUNT, gpu)
        works = [dist.irecv(output, peer), dist.isend(late(data(dist.get_rank()), gpu), peer)]
        with standin.stream(standin.Stream(gpu)):
            for work in works:
                work.wait()
            assert torch.equal(read(output), data(peer))


def test_host_tensors_beside_them_and_no_second_gpu(gpu):
    tensor = data(dist.get_rank())
    dist.all_reduce(tensor)
    assert torch.equal(tensor, data(0) + data(1))
    dist.all_reduce(late(tensor, gpu))
    with pytest.raises(ValueError, match=f"works on {gpu}"):
        dist.all_reduce(standin.empty(1, torch.device("cuda", 1 - gpu.index)))
