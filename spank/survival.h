/* --iccl-survive=yes in srun, sbatch and salloc: the options that keep Slurm from ending the job.
 */
#ifndef ICCL_SPANK_SURVIVAL_H
#define ICCL_SPANK_SURVIVAL_H

#include "common/util/error.h"

/* For each component of the job, once its options are known. */
infinicclResult_t iccl_survival_request(void);

#endif
