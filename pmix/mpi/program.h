/* What the program itself does with MPI. */
#ifndef ICCL_MPI_PROGRAM_H
#define ICCL_MPI_PROGRAM_H

#include <stdbool.h>

/* A symbol of the MPI that is in this process, whoever loaded it; NULL if there is none. */
void *iccl_program_mpi_symbol(const char *name);
/* The same for a name that libinfiniccl defines too. */
void *iccl_program_next_mpi_symbol(const char *name);

/* The executable calls MPI, but has no MPI_Init. */
bool iccl_program_expects_mpi(void);

/* The executable has an MPI_Init that would abort if MPI were running already. */
bool iccl_program_must_start_mpi(void);

#endif
