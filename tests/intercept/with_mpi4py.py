"""mpi4py's collectives on arrays and objects."""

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


check(world)
part = world.Split(rank % 2, -rank)
check(part)
part.Free()
if rank == 0:
    print(f"{size} ranks: ok")
