import random

import pytest
import torch
import torch.distributed as dist

LARGE = 300_000  # so that a send cannot end before its receive is posted


def filled(value, count=LARGE):
    return torch.arange(count, dtype=torch.float32) + value


@pytest.mark.parametrize("order", [1, -1])
def test_batch_equals_gloo(order, gloo, rank, size):
    def run(group):
        received, operations = [torch.empty(LARGE), torch.empty(LARGE)], []
        for step, tensor in zip((1, -1), received, strict=True):
            operations.append(dist.P2POp(dist.isend, filled(rank), (rank + step) % size, group))
            operations.append(dist.P2POp(dist.irecv, tensor, (rank - step) % size, group))
        for work in dist.batch_isend_irecv(operations[::order]):
            work.wait()
        return received

    torch.testing.assert_close(run(None), run(gloo), rtol=0, atol=0)


def test_send_and_recv_keep_their_order(rank):
    tensors = [filled(1), torch.tensor([True, False]), torch.empty(0), filled(2, 6).view(2, 3).t()]
    tensors += [torch.tensor([1 + 2j]), torch.tensor(5)]
    for tensor in tensors:
        if rank == 0:
            dist.send(tensor, 1)
        elif rank == 1:
            received = torch.zeros_like(tensor)
            assert dist.recv(received, 0) == 0
            assert torch.equal(received, tensor)


def test_any_order_with_tags(rank, size):
    """All pairs, each rank with itself too. Of the messages of one tag, the first comes first."""
    calls = [(send, p, tag) for send in (0, 1) for p in range(size) for tag in (0, 0, 0, 7, 9)]
    for seed in range(4):
        random.Random(100 * seed + rank).shuffle(calls)
        works, checks = [], []
        for index, (send, peer, tag) in enumerate(calls):
            turn = calls[:index].count((send, peer, tag))
            count = [LARGE // 10, 3][(tag + turn) % 2]
            if send:
                works.append(dist.isend(filled(100 * rank + tag + turn, count), peer, tag=tag))
            else:
                checks.append((torch.empty(count), filled(100 * peer + tag + turn, count)))
                works.append(dist.irecv(checks[-1][0], peer, tag=tag))
        for work in works:
            work.wait()
        assert all(torch.equal(*pair) for pair in checks)


def test_recv_from_any_rank(group, rank, size):
    if rank:
        dist.send(filled(rank), 0, group)
        return
    senders = set()
    for _ in range(1, size):
        tensor = torch.empty(LARGE)
        sender = dist.recv(tensor, group=group)
        assert torch.equal(tensor, filled(sender))
        senders.add(sender)
    assert senders == set(range(1, size))


def test_collectives_pass_a_posted_receive(rank, size):
    tensor = torch.zeros(3)
    work = dist.irecv(tensor, (rank - 1) % size)
    dist.barrier()
    assert not work.is_completed()
    dist.barrier()
    dist.send(filled(rank, 3), (rank + 1) % size)
    assert torch.equal(work.get_future().wait()[0], filled((rank - 1) % size, 3))


def test_wrong_length_is_refused_and_the_next_message_arrives(rank):
    if rank == 0:
        dist.send(filled(0, 8), 1)
        dist.send(filled(1, 4), 1)
    elif rank == 1:
        tensor = torch.zeros(4)
        with pytest.raises(dist.DistBackendError, match="rank 0 sent 32 bytes .* has 16"):
            dist.recv(tensor, 0)
        dist.recv(tensor, 0)
        assert torch.equal(tensor, filled(1, 4))


@pytest.mark.parametrize("early", [False, True])
def test_a_short_message_fills_the_start(early, rank):
    if rank == 0:
        works = [dist.isend(torch.ones(2), 1, tag=tag) for tag in (0, 1)]
        assert all(work.wait() for work in works)
    elif rank == 1:
        tensor = torch.zeros(2, 2)
        for tag in (1, 0) if early else (0, 1):
            dist.recv(tensor if tag == 0 else torch.zeros(2), 0, tag=tag)
        assert tensor.tolist() == [[1, 1], [0, 0]]


def test_a_first_message_passes_a_blocked_store(group, rank):
    store = dist.distributed_c10d._get_default_store()
    if rank == 0:
        work = dist.isend(torch.ones(1), 1, group)
        assert store.get("received") == b"yes" and work.wait()
    elif rank == 1:
        dist.recv(torch.ones(1), 0, group)
        store.set("received", "yes")
