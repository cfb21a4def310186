/* A plain MPI program, which knows nothing of us. main.c lists its scenarios. */
#ifndef ICCL_TESTS_INTERCEPT_PROGRAM_H
#define ICCL_TESTS_INTERCEPT_PROGRAM_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH(array) (int)(sizeof(array) / sizeof *(array))
#define IN_PLACE MPI_IN_PLACE // NOLINT(performance-no-int-to-ptr)

extern int rank, size; /* in MPI_COMM_WORLD */

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
_Noreturn void fail(const char *file, int line, const char *what);

/* Seeded calls on `comm`. Each result must equal what MPI's point-to-point calls give. */
void compare_with_mpi(MPI_Comm comm, unsigned seed, int calls);

#endif
