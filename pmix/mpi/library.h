/* The one MPI of this process: loading, starting and ending it. All of this is thread-safe. */
#ifndef ICCL_MPI_LIBRARY_H
#define ICCL_MPI_LIBRARY_H

#include "common/settings/settings.h"
#include "pmix/mpi/module.h"

/* Which MPI is in this process: OMPI, MPICH, or AUTO for none. */
enum iccl_backend_id iccl_mpi_present(void);

/* Fails if the other MPI is present. Starts nothing. */
infinicclResult_t iccl_mpi_load(enum iccl_backend_id id, const struct iccl_mpi_module **mpi);

/* Whether it would load, and its version. This leaves the process free to use the other. */
infinicclResult_t iccl_mpi_probe(enum iccl_backend_id id, char version[ICCL_MESSAGE_MAX]);

/*
 * Success if the loaded MPI runs, or if `ranks` processes can start it together. MPI_Init would
 * abort or hang where this fails.
 */
infinicclResult_t iccl_mpi_check_start(enum iccl_backend_id id, int ranks);

/*
 * Starts the loaded MPI unless it runs, which is collective over the launcher's job and blocks.
 * What we start we end, when the process exits with status 0, waiting no longer than `timeout`.
 */
infinicclResult_t iccl_mpi_start(uint64_t timeout);
bool iccl_mpi_started_by_us(void);

/* After a failure: MPI_Finalize could wait for ever, so exit does without it. */
void iccl_mpi_abandon(void);

/* Success for 0, else SystemError with the loaded MPI's own words. */
infinicclResult_t iccl_mpi_fail(int error);
static inline infinicclResult_t iccl_mpi_check(int error)
{
    return ICCL_UNLIKELY(error) ? iccl_mpi_fail(error) : infinicclSuccess;
}

/* Starts MPI for a program that calls it but never initialises it. Otherwise does nothing. */
infinicclResult_t iccl_mpi_serve_program(const struct iccl_settings *settings);

#endif
