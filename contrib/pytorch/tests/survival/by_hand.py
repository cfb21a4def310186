"""A rank of four that shrink their groups by hand. Rank 0, which serves the store, is lost."""

import os
import signal
from datetime import timedelta

import infiniccl
import torch
import torch.distributed as dist


def total(value, group=None):
    tensor = torch.tensor(value)
    dist.all_reduce(tensor, group=group)
    return tensor.item()


def is_lossy():
    values = torch.linspace(-1, 1, 1 << 18)
    tensor = values.clone()
    dist.all_reduce(tensor)
    return not torch.allclose(tensor, 4 * values, rtol=0, atol=1e-5)


def fails(call, *arguments):
    try:
        call(*arguments)
    except dist.DistBackendError:
        return True
    return False


dist.init_process_group("infiniccl", timeout=timedelta(seconds=30))
me = dist.get_rank()
infiniccl.set_compression("int4")
assert is_lossy()
sound = infiniccl.shrink_group()
assert sound is dist.group.WORLD and (dist.get_rank(), total(1)) == (me, 4) and is_lossy()
assert not list(infiniccl.Survivors().steps(0)) and sound is dist.group.WORLD and is_lossy()

some, others = dist.new_group([0, 2, 3]), dist.new_group([1, 2])
fails(dist.barrier)  # it may, on a rank that is late to leave it
if me == 0:
    os.kill(os.getpid(), signal.SIGKILL)
if me != 1:
    assert fails(total, 1, some)
    some = infiniccl.shrink_group(some)
    assert dist.get_process_group_ranks(some) == [2, 3] and infiniccl.original_ranks(some) == [1, 2]
    assert (dist.get_rank(), dist.get_rank(some), total(me, some)) == (me, me - 2, 5)
else:
    assert fails(total, 1, others)  # until rank 2 shrinks the default group

infiniccl.shrink_group()
assert (dist.get_rank(), dist.get_world_size(), total(me)) == (me - 1, 3, 6)
assert infiniccl.original_ranks() == [1, 2, 3] and dist.get_backend() == "infiniccl"
assert fails(sound.allreduce, torch.ones(1))

# Messages and new groups need a store.
rank, received = dist.get_rank(), torch.tensor(0)
sent = dist.isend(torch.tensor(me), (rank + 1) % 3)
dist.recv(received, (rank - 1) % 3)
sent.wait()
assert received == (rank - 1) % 3 + 1
os.environ["GLOO_SOCKET_IFNAME"] = "lo"
assert total(me, dist.new_group()) == total(me, dist.new_group(backend="gloo")) == 6
dist.destroy_process_group()
