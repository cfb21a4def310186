/* The ompi and mpich backends. They take host memory only. */
#ifndef ICCL_BACKEND_MPI_H
#define ICCL_BACKEND_MPI_H

#include "backends/backend.h"

/* Opens the one that the team's settings name. */
iccl_backend_open iccl_mpi_open;

#endif
