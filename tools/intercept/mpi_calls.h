/*
 * The MPI calls that we stand in for beside the collectives, as X(name, number of arguments, bytes
 * for the trace). MPI_Test and MPI_Iprobe are not traced, since a loop of them would drown the
 * trace.
 *
 * The bytes use only arguments that MPI does not let the caller fill with anything:
 *   BYTES(count, type)
 *   OWN(buffer, bytes, bytes if the buffer is MPI_IN_PLACE)
 *   ROOTED(root, bytes), which is 0 for the negative roots of an intercommunicator
 */
#ifndef ICCL_INTERCEPT_MPI_CALLS_H
#define ICCL_INTERCEPT_MPI_CALLS_H

#include "tools/intercept/mpi_collectives.h"

/* clang-format off */
#define ICCL_MPI_STARTS(X) \
    X(Init, 2, 0) \
    X(Init_thread, 4, 0)

/* These block, and make a communicator from their first argument into their last. */
#define ICCL_MPI_CONSTRUCTORS(X) \
    X(Cart_create, 6, 0) \
    X(Cart_sub, 3, 0) \
    X(Comm_create, 3, 0) \
    X(Comm_create_group, 4, 0) \
    X(Comm_dup, 2, 0) \
    X(Comm_dup_with_info, 3, 0) \
    X(Comm_split, 4, 0) \
    X(Comm_split_type, 5, 0) \
    X(Dist_graph_create, 9, 0) \
    X(Dist_graph_create_adjacent, 10, 0) \
    X(Graph_create, 6, 0) \
    X(Intercomm_merge, 3, 0)

/* The router sees these before MPI does, as they may concern a collective that it has taken. */
#define ICCL_MPI_TRACED_HOOKS(X) \
    X(Start, 1, 0) \
    X(Startall, 2, 0) \
    X(Wait, 2, 0) \
    X(Waitall, 3, 0) \
    X(Waitany, 4, 0) \
    X(Waitsome, 5, 0)

#define ICCL_MPI_QUIET_HOOKS(X) \
    X(Test, 3, 0) \
    X(Testall, 4, 0) \
    X(Testany, 5, 0) \
    X(Testsome, 5, 0) \
    X(Request_get_status, 3, 0) \
    X(Request_free, 1, 0) \
    X(Op_free, 1, 0) \
    X(Type_free, 1, 0)

/* Of MPI 4.1, so older headers lack them. */
#define ICCL_MPI_NEW_HOOKS(X) \
    X(Request_get_status_all, 4, 0) \
    X(Request_get_status_any, 5, 0) \
    X(Request_get_status_some, 5, 0)

#define ICCL_MPI_TRACED(X) \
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

#define ICCL_MPI_HOOKS(X) ICCL_MPI_TRACED_HOOKS(X) ICCL_MPI_QUIET_HOOKS(X) ICCL_MPI_NEW_HOOKS(X)

#endif
