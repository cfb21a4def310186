/*
 * The MPI calls that we stand in for, as X(name, number of arguments, bytes for the trace).
 * MPI_Test and MPI_Iprobe are left out, since a loop of them would drown the trace.
 *
 * The bytes use only arguments that MPI does not let the caller fill with anything:
 *   BYTES(count, type)
 *   OWN(buffer, bytes, bytes if the buffer is MPI_IN_PLACE)
 *   ROOTED(root, bytes), which is 0 for the negative roots of an intercommunicator
 */
#ifndef ICCL_INTERCEPT_MPI_CALLS_H
#define ICCL_INTERCEPT_MPI_CALLS_H

/* clang-format off */
#define ICCL_MPI_STARTS(X) \
    X(Init, 2, 0) \
    X(Init_thread, 4, 0)

#define ICCL_MPI_ROUTED(X) \
    X(Barrier, 1, 0) \
    X(Bcast, 5, ROOTED(a3, BYTES(a1, a2))) \
    X(Allreduce, 6, BYTES(a2, a3)) \
    X(Reduce, 7, ROOTED(a5, BYTES(a2, a3))) \
    X(Reduce_scatter, 6, 0) \
    X(Reduce_scatter_block, 6, BYTES(a2, a3)) \
    X(Allgather, 7, BYTES(a4, a5)) \
    X(Allgatherv, 8, OWN(a0, BYTES(a1, a2), 0)) \
    X(Alltoall, 7, BYTES(a4, a5)) \
    X(Alltoallv, 9, 0) \
    X(Gather, 8, ROOTED(a6, OWN(a0, BYTES(a1, a2), BYTES(a4, a5)))) \
    X(Gatherv, 9, ROOTED(a7, OWN(a0, BYTES(a1, a2), 0))) \
    X(Scatter, 8, ROOTED(a6, OWN(a3, BYTES(a4, a5), BYTES(a1, a2)))) \
    X(Scatterv, 9, ROOTED(a7, OWN(a4, BYTES(a5, a6), 0)))

#define ICCL_MPI_TRACED(X) \
    X(Finalize, 0, 0) \
    X(Send, 6, BYTES(a1, a2)) \
    X(Bsend, 6, BYTES(a1, a2)) \
    X(Rsend, 6, BYTES(a1, a2)) \
    X(Ssend, 6, BYTES(a1, a2)) \
    X(Recv, 7, BYTES(a1, a2)) \
    X(Isend, 7, BYTES(a1, a2)) \
    X(Ibsend, 7, BYTES(a1, a2)) \
    X(Irsend, 7, BYTES(a1, a2)) \
    X(Issend, 7, BYTES(a1, a2)) \
    X(Irecv, 7, BYTES(a1, a2)) \
    X(Sendrecv, 12, BYTES(a1, a2)) \
    X(Sendrecv_replace, 9, BYTES(a1, a2)) \
    X(Probe, 4, 0) \
    X(Mprobe, 5, 0) \
    X(Mrecv, 5, BYTES(a1, a2)) \
    X(Start, 1, 0) \
    X(Startall, 2, 0) \
    X(Wait, 2, 0) \
    X(Waitall, 3, 0) \
    X(Waitany, 4, 0) \
    X(Waitsome, 5, 0) \
    X(Alltoallw, 9, 0) \
    X(Scan, 6, BYTES(a2, a3)) \
    X(Exscan, 6, BYTES(a2, a3)) \
    X(Ibarrier, 2, 0) \
    X(Ibcast, 6, ROOTED(a3, BYTES(a1, a2))) \
    X(Iallreduce, 7, BYTES(a2, a3)) \
    X(Ireduce, 8, ROOTED(a5, BYTES(a2, a3))) \
    X(Ireduce_scatter, 7, 0) \
    X(Ireduce_scatter_block, 7, BYTES(a2, a3)) \
    X(Iallgather, 8, BYTES(a4, a5)) \
    X(Iallgatherv, 9, OWN(a0, BYTES(a1, a2), 0)) \
    X(Ialltoall, 8, BYTES(a4, a5)) \
    X(Ialltoallv, 10, 0) \
    X(Igather, 9, ROOTED(a6, OWN(a0, BYTES(a1, a2), BYTES(a4, a5)))) \
    X(Igatherv, 10, ROOTED(a7, OWN(a0, BYTES(a1, a2), 0))) \
    X(Iscatter, 9, ROOTED(a6, OWN(a3, BYTES(a4, a5), BYTES(a1, a2)))) \
    X(Iscatterv, 10, ROOTED(a7, OWN(a4, BYTES(a5, a6), 0))) \
    X(Neighbor_allgather, 7, BYTES(a1, a2)) \
    X(Neighbor_alltoall, 7, BYTES(a1, a2)) \
    X(Neighbor_alltoallv, 9, 0) \
    X(Comm_create, 3, 0) \
    X(Comm_dup, 2, 0) \
    X(Comm_split, 4, 0) \
    X(Comm_free, 1, 0) \
    X(Put, 8, BYTES(a1, a2)) \
    X(Get, 8, BYTES(a1, a2)) \
    X(Accumulate, 9, BYTES(a1, a2)) \
    X(Win_fence, 2, 0) \
    X(Win_flush, 2, 0) \
    X(Win_lock, 4, 0) \
    X(Win_unlock, 2, 0) \
    X(File_read_all, 5, BYTES(a2, a3)) \
    X(File_read_at, 6, BYTES(a3, a4)) \
    X(File_read_at_all, 6, BYTES(a3, a4)) \
    X(File_write_all, 5, BYTES(a2, a3)) \
    X(File_write_at, 6, BYTES(a3, a4)) \
    X(File_write_at_all, 6, BYTES(a3, a4))
/* clang-format on */

#define ICCL_MPI_CALLS(X) ICCL_MPI_STARTS(X) ICCL_MPI_ROUTED(X) ICCL_MPI_TRACED(X)

#endif
