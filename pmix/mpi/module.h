/*
 * An MPI without its ABI: what mpi_ompi.so and mpi_mpich.so offer. An int result is MPI's error
 * code, and 0 is success.
 */
#ifndef ICCL_MPI_MODULE_H
#define ICCL_MPI_MODULE_H

#include <stdbool.h>
#include <stdint.h>

#include "common/util/signature.h"
#include "infiniccl/infiniccl.h"

#define ICCL_MPI_MODULE "iccl_mpi_module"
#define ICCL_MPI_ANY_RANK (-1)

/* A communicator or a request, which is a pointer in Open MPI and an int in MPICH. */
typedef uintptr_t iccl_mpi_handle;

enum iccl_mpi_state { ICCL_MPI_UNSTARTED, ICCL_MPI_RUNNING, ICCL_MPI_FINALIZED };

struct iccl_mpi_world {
    int rank, size;
    int largest_tag;
    bool any_thread; /* MPI has given MPI_THREAD_MULTIPLE */
};

/* AllReduce (a Sum of 32 or 64 bits), Broadcast (in `recv`), AllGather or AllToAll. */
struct iccl_mpi_collective {
    enum iccl_kind kind;
    infinicclDataType_t type;
    const void *send; /* NULL for in place */
    void *recv;
    int count, root;
};

struct iccl_mpi_module {
    const char *version; /* of its mpi.h */
    enum iccl_mpi_state (*state)(void);
    int (*init)(void);
    /* True if `finalize` may hang. It has then waited for all processes, to make that rare. */
    bool (*settle)(void);
    int (*finalize)(void);
    struct iccl_mpi_world (*world)(void);
    void (*describe)(int error, char *text, size_t capacity);

    /* Collective among `ranks` of the world, and blocks. The result returns its errors. */
    int (*join)(const int *ranks, int count, int tag, iccl_mpi_handle *comm);
    void (*leave)(iccl_mpi_handle comm);

    int (*send)(iccl_mpi_handle comm, const void *data, int bytes, int peer, int tag,
                iccl_mpi_handle *request);
    int (*receive)(iccl_mpi_handle comm, void *data, int bytes, int peer, int tag,
                   iccl_mpi_handle *request);
    /* Blocks if `request` is NULL. */
    int (*collective)(iccl_mpi_handle comm, const struct iccl_mpi_collective *call,
                      iccl_mpi_handle *request);
    /* `received` is NULL unless it is a receive, and becomes -1 if the message was too long. */
    int (*test)(iccl_mpi_handle *request, bool *done, int *received);
    void (*cancel)(iccl_mpi_handle *receive);
    /* Leaves a send to finish by itself. */
    void (*forget)(iccl_mpi_handle *send);
};

#endif
