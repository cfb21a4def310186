/*
 * The options that a slurm: block may hold: those of sbatch that srun has too, and that neither
 * lay out tasks nor name something to run. A list, because Slurm would take any abbreviation.
 */
#ifndef ICCL_CONFIG_SLURM_H
#define ICCL_CONFIG_SLURM_H

#include <stdbool.h>
#include <stddef.h>

enum iccl_slurm_flags {
    ICCL_SLURM_SWITCH = 1, /* needs no value */
    ICCL_SLURM_STEP = 2,   /* also applies to a step in an allocation */
    ICCL_SLURM_BATCH = 4,  /* applies to a batch job only */
};

struct iccl_slurm_option {
    const char *name;
    unsigned flags;
};

extern const struct iccl_slurm_option iccl_slurm_options[];
extern const size_t iccl_slurm_option_count;

/* NULL if there is none. */
const struct iccl_slurm_option *iccl_slurm_option_find(const char *name);

enum iccl_slurm_request {
    ICCL_SLURM_FOR_BATCH, /* sbatch */
    ICCL_SLURM_FOR_JOB,   /* salloc, or srun outside an allocation */
    ICCL_SLURM_FOR_STEP,  /* srun inside one */
};

bool iccl_slurm_option_applies(const struct iccl_slurm_option *option,
                               enum iccl_slurm_request request);

#endif
