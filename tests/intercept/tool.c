/* A user's own PMPI tool, which says what reaches it. */
#include <mpi.h>
#include <stdio.h>

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    puts("the tool sees MPI_Init_thread");
    return PMPI_Init_thread(argc, argv, required, provided);
}

int MPI_Finalize(void)
{
    puts("the tool sees MPI_Finalize");
    return PMPI_Finalize();
}
