/* A plain MPI program, which knows nothing of us. main.c lists its scenarios. */
#ifndef ICCL_TESTS_INTERCEPT_PROGRAM_H
#define ICCL_TESTS_INTERCEPT_PROGRAM_H

#include <mpi.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH(array) (int)(sizeof(array) / sizeof *(array))
#define IN_PLACE MPI_IN_PLACE // NOLINT(performance-no-int-to-ptr)

#define WORLD MPI_COMM_WORLD
#define LONG_COUNT (1 << 20) /* no MPI sends this many ints without the receiver's help */

#if defined OPEN_MPI && OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#define PERSISTENT_NAME(name) MPIX_##name
#else
#define PERSISTENT_NAME(name) MPI_##name
#endif

extern int rank, size; /* in MPI_COMM_WORLD */

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
_Noreturn void fail(const char *file, int line, const char *what);

/* Seeded calls on `comm`. Each result must equal what MPI's point-to-point calls give. */
void compare_with_mpi(MPI_Comm comm, unsigned seed, int calls);
/* The same without what the MPIs' own collectives get wrong: no call in place, and only ints. */
void compare_simple_calls_with_mpi(MPI_Comm comm, int calls);

/* Collective: whether libinfiniccl runs the next call on `comm`, blocking or not. */
bool is_routed(MPI_Comm comm, bool blocking);

/* The scenarios outside main.c. */
void subsets(void), constructors(void), many(void), threads(void);         /* communicators.c */
void progress(void), background(void), freed_early(void), any_order(void); /* requests.c */
void smooth(void), exact(void), read_only(void);                           /* lossy.c */

#endif
