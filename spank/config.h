/* --iccl-config in srun, sbatch and salloc, which run as the user. */
#ifndef ICCL_SPANK_CONFIG_H
#define ICCL_SPANK_CONFIG_H

#include "common/config/protocol.h"
#include "common/util/error.h"

/* Call before the options are read. Frees the steps of a job from the file's order of tasks. */
void iccl_config_forget_order(void);

/*
 * Call after the options of each component of a job, with the spank_t and the arguments in
 * plugstack.conf. Does nothing unless an option is ours and a file is named. May start
 * the command over.
 */
struct spank_handle;
infinicclResult_t iccl_config_apply(struct spank_handle *spank, int argc, char **argv);

#endif
