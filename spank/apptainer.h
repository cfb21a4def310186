/*
 * Gets a task's variables and our preloaded libraries into a container that the task may start
 * with Apptainer. It only sets variables, which nothing else reads.
 */
#ifndef ICCL_SPANK_APPTAINER_H
#define ICCL_SPANK_APPTAINER_H

#include <slurm/spank.h>
#include <stdbool.h>

#include "common/util/error.h"

/* Call last. `folders` ends with NULL, and the first that has apptainer.env serves. */
infinicclResult_t iccl_apptainer_export(spank_t spank, const char *const *folders, bool has_ranks);

#endif
