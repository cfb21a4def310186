/*
 * MPI's collectives, as X(name, name of the non-blocking form, arguments of the blocking form,
 * their pattern, bytes for the trace). mpi_calls.h says how the bytes are written.
 *
 * The pattern marks the root (r), and the arguments that are wider with large counts: a count (n),
 * and arrays by peer (P), by peer unless in place (S), by rank of the local group (L), and by
 * incoming (I) and outgoing (O) neighbour.
 *
 * Each also has the persistent form NAME_init, and all forms but the barrier's have a twin with
 * large counts, whose name ends in _c.
 */
#ifndef ICCL_INTERCEPT_MPI_COLLECTIVES_H
#define ICCL_INTERCEPT_MPI_COLLECTIVES_H

/* A range of the trace inside a collective that MPI ran has this name, followed by the reason. */
#define ICCL_LEFT_TO_MPI "left to MPI: "

/* clang-format off */
#define ICCL_MPI_BARRIER(X) X(Barrier, Ibarrier, 1, ".", 0)

#define ICCL_MPI_WITH_COUNTS(X) \
    X(Bcast, Ibcast, 5, ".n.r.", ROOTED(a3, BYTES(a1, a2))) \
    X(Allgather, Iallgather, 7, ".n..n..", BYTES(a4, a5)) \
    X(Allgatherv, Iallgatherv, 8, ".n..PP..", OWN(a0, BYTES(a1, a2), 0)) \
    X(Alltoall, Ialltoall, 7, ".n..n..", BYTES(a4, a5)) \
    X(Alltoallv, Ialltoallv, 9, ".SS..PP..", 0) \
    X(Alltoallw, Ialltoallw, 9, ".SS..PP..", 0) \
    X(Gather, Igather, 8, ".n..n.r.", ROOTED(a6, OWN(a0, BYTES(a1, a2), BYTES(a4, a5)))) \
    X(Gatherv, Igatherv, 9, ".n..PP.r.", ROOTED(a7, OWN(a0, BYTES(a1, a2), 0))) \
    X(Scatter, Iscatter, 8, ".n..n.r.", ROOTED(a6, OWN(a3, BYTES(a4, a5), BYTES(a1, a2)))) \
    X(Scatterv, Iscatterv, 9, ".PP..n.r.", ROOTED(a7, OWN(a4, BYTES(a5, a6), 0))) \
    X(Allreduce, Iallreduce, 6, "..n...", BYTES(a2, a3)) \
    X(Reduce, Ireduce, 7, "..n..r.", ROOTED(a5, BYTES(a2, a3))) \
    X(Reduce_scatter, Ireduce_scatter, 6, "..L...", 0) \
    X(Reduce_scatter_block, Ireduce_scatter_block, 6, "..n...", BYTES(a2, a3)) \
    X(Scan, Iscan, 6, "..n...", BYTES(a2, a3)) \
    X(Exscan, Iexscan, 6, "..n...", BYTES(a2, a3)) \
    X(Neighbor_allgather, Ineighbor_allgather, 7, ".n..n..", BYTES(a1, a2)) \
    X(Neighbor_allgatherv, Ineighbor_allgatherv, 8, ".n..II..", BYTES(a1, a2)) \
    X(Neighbor_alltoall, Ineighbor_alltoall, 7, ".n..n..", BYTES(a1, a2)) \
    X(Neighbor_alltoallv, Ineighbor_alltoallv, 9, ".OO..II..", 0) \
    X(Neighbor_alltoallw, Ineighbor_alltoallw, 9, ".O...I...", 0)
/* clang-format on */

#define ICCL_MPI_COLLECTIVES(X) ICCL_MPI_BARRIER(X) ICCL_MPI_WITH_COUNTS(X)

#endif
