/* What srun, sbatch and salloc have in common. They run as the user, before anything is submitted.
 */
#ifndef ICCL_SPANK_CLIENT_H
#define ICCL_SPANK_CLIENT_H

#include "common/util/error.h"

/* If a task started this command, drops what the plugin gave that task for its own step. */
void iccl_client_forget_outer_step(void);

/*
 * Call after the options of each component of a job, with the arguments in plugstack.conf. If any
 * option is ours, it checks those, the ICCL_* variables, and that the components agree.
 */
infinicclResult_t iccl_client_check_component(int argc, char **argv);

#endif
