/* --iccl-intercept on a node. */
#ifndef ICCL_SPANK_PRELOAD_H
#define ICCL_SPANK_PRELOAD_H

#include <slurm/spank.h>

#include "lib/util/error.h"

/*
 * Makes the task's LD_PRELOAD hold just those of our libraries that its ICCL_INTERCEPT asks for.
 * The user's own entries stay, in their order. Without that variable, nothing changes.
 */
infinicclResult_t iccl_preload_export(spank_t spank);

#endif
