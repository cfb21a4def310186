/*
 * A program that uses both MPI and InfiniCCL. Its argument says who starts first: mpi, iccl, or
 * between for an MPI_Init between our Init and CommInitAll.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "infiniccl/infiniccl.h"

static void must(int failure)
{
    if (failure)
        exit(EXIT_FAILURE);
}

/* Programs written for InfiniCCL 0.1 may leave both to the library. */
#ifdef WITHOUT_MPI_INIT
#define MPI_Init(argc, argv) 0
#define MPI_Finalize() 0
#endif

int main(int argc, char **argv)
{
    must(argc != 2);
    int mpi_first = strcmp(argv[1], "mpi") == 0, rank, mpi_rank, ours, theirs;
    infinicclComm_t comm = NULL;
    if (mpi_first)
        must(MPI_Init(&argc, &argv));
    must(infinicclInit(&argc, &argv));
    if (strcmp(argv[1], "between") == 0)
        must(MPI_Init(&argc, &argv));
    must(infinicclCommInitAll(&comm, 0, NULL));
    if (strcmp(argv[1], "iccl") == 0)
        must(MPI_Init(&argc, &argv));

    must(infinicclGetRank(&rank));
    must(MPI_Comm_rank(MPI_COMM_WORLD, &mpi_rank));
    int value = rank + 1;
    must(infinicclAllReduce(&value, &ours, 1, infinicclInt32, infinicclSum, comm, NULL));
    must(MPI_Allreduce(&value, &theirs, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    printf("rank %d %d sum %d %d\n", rank, mpi_rank, ours, theirs);

    if (!mpi_first)
        must(MPI_Finalize());
    must(infinicclCommDestroy(comm));
    must(infinicclFinalize());
    if (mpi_first)
        must(MPI_Finalize());
    return EXIT_SUCCESS;
}
