/*
 * Which node runs rank 0. SPANK does not say, and SLURM_STEP_NODELIST is sorted, so a host file or
 * a heterogeneous job can put that node anywhere in it.
 */
#ifndef ICCL_SPANK_FIRST_RANK_H
#define ICCL_SPANK_FIRST_RANK_H

#include <slurm/spank.h>

#include "common/util/error.h"

/* Over all components of a heterogeneous step, whose `job` is that of the first. */
struct iccl_spank_task {
    int job, step, rank, size;
};

/* From the step's variables alone, which is right under PMIx. The caller frees it; may be NULL. */
char *iccl_first_rank_guess(spank_t spank);

/* Call in a task, as the user. The caller frees the name, which is NULL if rank 0 has ended. */
infinicclResult_t iccl_first_rank_locate(spank_t spank, const struct iccl_spank_task *task,
                                         char **node);

#endif
