/* What only srun does: it turns PMIx on, and makes what all tasks of a step share. */
#ifndef ICCL_SPANK_SRUN_H
#define ICCL_SPANK_SRUN_H

#include "common/util/error.h"

/* Call before srun reads its options, with the arguments in plugstack.conf. */
void iccl_srun_remember_start(int argc, char **argv);

/*
 * Call when one of our options turns up. Unless the user chose an MPI type, or srun has the one
 * that the backend needs, it replaces this process with the same srun under that SLURM_MPI_TYPE.
 *
 * srun reads that variable before any option, and gives a plugin no other way to choose. Searching
 * the command line beforehand could not tell our options from the program's: in `-l x --iccl` and
 * `-J x --iccl`, only Slurm knows whether x is the program. An --mpi option overrides the variable.
 */
infinicclResult_t iccl_srun_choose_mpi(void);

/* The same, with cluster.yaml's values. Each is NULL, or lasts. */
infinicclResult_t iccl_srun_follow_file(const char *backend, const char *intercept);

/* Call once the options are read. Does nothing unless one was ours. */
infinicclResult_t iccl_srun_prepare_step(void);

/* Call at exit. Fails, with the remedy, if our options asked for a pmix plugin that is not there.
 */
infinicclResult_t iccl_srun_explain_exit(void);

#endif
