/*
 * What `intercept=torch` means for a task's environment. PyTorch loads the package that intercepts
 * by itself, so a launcher only sees to it that the user hears when that will not happen.
 */
#ifndef ICCL_SETTINGS_TORCH_H
#define ICCL_SETTINGS_TORCH_H

#include <stdbool.h>

#include "common/util/error.h"

#define ICCL_PYTHON_PATH "PYTHONPATH"
#define ICCL_TORCH_AUTOLOAD "TORCH_DEVICE_BACKEND_AUTOLOAD"

/*
 * `*path`, which the caller frees, becomes `own` with the folder of tools/intercept/torch last if
 * `wanted` and else without it, or NULL if no entry is left. `own` may be NULL. `folders` ends with
 * NULL, and the first that has ours serves. If none has, as in a container, it is left out.
 */
infinicclResult_t iccl_torch_compose_path(bool wanted, const char *own, const char *const *folders,
                                          char **path);

/* The warning that this value of ICCL_TORCH_AUTOLOAD, which may be NULL, calls for; or NULL. */
const char *iccl_torch_autoload_warning(const char *value);

#endif
