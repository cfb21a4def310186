/* What only srun does: it turns PMIx on, and makes what all tasks of a step share. */
#ifndef ICCL_SPANK_SRUN_H
#define ICCL_SPANK_SRUN_H

#include "common/util/error.h"

/* Call before srun reads its options. */
void iccl_srun_remember_start(void);

/*
 * Call when one of our options turns up, or cluster.yaml's. Unless the user chose an MPI type, it
 * gives srun the one that the backend needs, as if by an --mpi at that place.
 *
 * Where that could override the user's own, or Slurm would refuse it, this process is replaced with
 * the same srun under that SLURM_MPI_TYPE: if the variable is "none", if the need has changed since
 * an earlier option, or in a later component.
 */
infinicclResult_t iccl_srun_choose_mpi(void);

/* Call once the options are read. Does nothing unless one was ours. */
infinicclResult_t iccl_srun_prepare_step(void);

/* Call at exit. Fails, with the remedy, if our options asked for a pmix plugin that is not there.
 */
infinicclResult_t iccl_srun_explain_exit(void);

#endif
