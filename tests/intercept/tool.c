/* A user's own PMPI tool, which says what reaches it. */
#include <mpi.h>
#include <stdio.h>

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    dprintf(1, "the tool sees MPI_Init_thread\n");
    return PMPI_Init_thread(argc, argv, required, provided);
}

int MPI_Finalize(void)
{
    dprintf(1, "the tool sees MPI_Finalize\n");
    return PMPI_Finalize();
}
