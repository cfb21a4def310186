/* RANK, MASTER_ADDR and the other variables that launchers such as torchrun give a task. */
#ifndef ICCL_SPANK_LAUNCHER_H
#define ICCL_SPANK_LAUNCHER_H

#include <slurm/spank.h>

#include "common/util/error.h"

/* Call in each task. The values span all components of a heterogeneous step. */
infinicclResult_t iccl_launcher_export(spank_t spank);

#endif
