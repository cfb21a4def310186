"""mpi4py's collectives on arrays and objects. With an argument, it times that many rounds instead."""

import sys
import time

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size


def check(comm):
    rank, size = comm.rank, comm.size
    total = np.empty(50_000)
    comm.Allreduce(np.arange(50_000.0) * (rank + 1), total)
    assert np.array_equal(total, np.arange(50_000.0) * size * (size + 1) / 2)
    swapped = np.arange(size, dtype=np.int16) + 10 * rank
    comm.Alltoall(MPI.IN_PLACE, swapped)
    assert swapped.tolist() == [10 * peer + rank for peer in range(size)]
    assert comm.bcast({"from": rank} if rank == size - 1 else None, root=size - 1) == {
        "from": size - 1
    }
    assert comm.allgather("x" * rank) == ["x" * peer for peer in range(size)]
    assert comm.gather([rank] * rank) == (None if rank else [[peer] * peer for peer in range(size)])
    assert comm.scatter(None if rank else ["y" * peer for peer in range(size)]) == "y" * rank
    assert comm.alltoall([(rank, peer) for peer in range(size)]) == [
        (peer, rank) for peer in range(size)
    ]
    assert comm.allreduce(rank) == sum(range(size))
    comm.Barrier()


def measure(rounds):
    for count in 1, 8192, 1 << 20:
        send, recv = np.ones(count), np.empty(count * size)
        calls = {
            "Allreduce": (world.Allreduce, send, recv[:count]),
            "Allgather": (world.Allgather, send, recv),
            "Bcast": (world.Bcast, send),
        }
        repeats = max(10, 2000 // (1 + count // 2000))
        for name, (call, *buffers) in calls.items():
            times = []
            for _ in range(rounds):
                world.Barrier()
                start = time.perf_counter()
                for _ in range(repeats):
                    call(*buffers)
                times.append(world.allreduce(time.perf_counter() - start, MPI.MAX) / repeats)
            if rank == 0:
                print(f"{name} {send.nbytes} bytes: {np.median(times) * 1e6:.1f} us")


if len(sys.argv) > 1:
    measure(int(sys.argv[1]))
else:
    check(world)
    part = world.Split(rank % 2, -rank)
    check(part)
    part.Free()
    if rank == 0:
        print(f"{size} ranks: ok")
