/*
 * MPI can be initialised only once. So libinfiniccl has an MPI_Init of its own, which does nothing
 * if we came first, and otherwise hands over to MPI's. Its arguments and its thread levels are the
 * same in every MPI.
 */
#include "common/util/log.h"
#include "pmix/mpi/library.h"
#include "pmix/mpi/program.h"

#define EXPORTED __attribute__((visibility("default")))

EXPORTED int MPI_Init(int *argc, char ***argv);
EXPORTED int MPI_Init_thread(int *argc, char ***argv, int required, int *provided);

static int fail_without_mpi(void)
{
    iccl_log(ICCL_LOG_ERROR, "the program calls MPI_Init but links no MPI; build it with mpicc");
    return 1;
}

int MPI_Init(int *argc, char ***argv)
{
    if (iccl_mpi_started_by_us())
        return 0;
    int (*init)(int *, char ***) = iccl_program_next_mpi_symbol("MPI_Init");
    return init ? init(argc, argv) : fail_without_mpi();
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    if (iccl_mpi_started_by_us()) {
        int (*query)(int *) = iccl_program_mpi_symbol("MPI_Query_thread");
        return query(provided);
    }
    int (*init)(int *, char ***, int, int *) = iccl_program_next_mpi_symbol("MPI_Init_thread");
    return init ? init(argc, argv, required, provided) : fail_without_mpi();
}
