/* The collectives, with MPI's arguments. Counts and their arrays are as wide as the entry says. */
#ifndef ICCL_ROUTE_COLLECTIVES_H
#define ICCL_ROUTE_COLLECTIVES_H

#include <mpi.h>

#include "tools/intercept/router.h"

typedef int iccl_route_uniform(struct iccl_route_entry *entry, const void *send,
                               iccl_word send_count, MPI_Datatype send_type, void *recv,
                               iccl_word recv_count, MPI_Datatype recv_type, MPI_Comm comm);
typedef int iccl_route_rooted(struct iccl_route_entry *entry, const void *send,
                              iccl_word send_count, MPI_Datatype send_type, void *recv,
                              iccl_word recv_count, MPI_Datatype recv_type, int root,
                              MPI_Comm comm);
typedef int iccl_route_reduction(struct iccl_route_entry *entry, const void *send, void *recv,
                                 iccl_word count, MPI_Datatype type, MPI_Op op, MPI_Comm comm);

/* Each returns MPI's error code, or ICCL_PASS. */
iccl_route_uniform iccl_route_Allgather, iccl_route_Alltoall;
iccl_route_rooted iccl_route_Gather, iccl_route_Scatter;
iccl_route_reduction iccl_route_Allreduce, iccl_route_Reduce_scatter_block, iccl_route_Scan,
    iccl_route_Exscan;
int iccl_route_Barrier(struct iccl_route_entry *entry, MPI_Comm comm);
int iccl_route_Bcast(struct iccl_route_entry *entry, void *buffer, iccl_word count,
                     MPI_Datatype type, int root, MPI_Comm comm);
int iccl_route_Allgatherv(struct iccl_route_entry *entry, const void *send, iccl_word send_count,
                          MPI_Datatype send_type, void *recv, const void *counts,
                          const void *displacements, MPI_Datatype recv_type, MPI_Comm comm);
int iccl_route_Alltoallv(struct iccl_route_entry *entry, const void *send, const void *send_counts,
                         const void *send_displacements, MPI_Datatype send_type, void *recv,
                         const void *recv_counts, const void *recv_displacements,
                         MPI_Datatype recv_type, MPI_Comm comm);
int iccl_route_Alltoallw(struct iccl_route_entry *entry, const void *send, const void *send_counts,
                         const void *send_displacements, const MPI_Datatype *send_types, void *recv,
                         const void *recv_counts, const void *recv_displacements,
                         const MPI_Datatype *recv_types, MPI_Comm comm);
int iccl_route_Gatherv(struct iccl_route_entry *entry, const void *send, iccl_word send_count,
                       MPI_Datatype send_type, void *recv, const void *counts,
                       const void *displacements, MPI_Datatype recv_type, int root, MPI_Comm comm);
int iccl_route_Scatterv(struct iccl_route_entry *entry, const void *send, const void *counts,
                        const void *displacements, MPI_Datatype send_type, void *recv,
                        iccl_word recv_count, MPI_Datatype recv_type, int root, MPI_Comm comm);
int iccl_route_Reduce(struct iccl_route_entry *entry, const void *send, void *recv, iccl_word count,
                      MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm);
int iccl_route_Reduce_scatter(struct iccl_route_entry *entry, const void *send, void *recv,
                              const void *counts, MPI_Datatype type, MPI_Op op, MPI_Comm comm);

/* They are messages between neighbours, which MPI's own point-to-point calls serve as well. */
int iccl_route_neighbours(struct iccl_route_entry *entry);
#define iccl_route_Neighbor_allgather iccl_route_neighbours
#define iccl_route_Neighbor_allgatherv iccl_route_neighbours
#define iccl_route_Neighbor_alltoall iccl_route_neighbours
#define iccl_route_Neighbor_alltoallv iccl_route_neighbours
#define iccl_route_Neighbor_alltoallw iccl_route_neighbours

#endif
