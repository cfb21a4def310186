/* Applies the setting `intercept` to a task's environment. */
#ifndef ICCL_SPANK_INTERCEPT_H
#define ICCL_SPANK_INTERCEPT_H

#include <slurm/spank.h>

#include "common/util/error.h"

/* Call once the task has its settings. `folders`, where our files may be, ends with NULL. */
infinicclResult_t iccl_intercept_export(spank_t spank, const char *const *folders);

#endif
