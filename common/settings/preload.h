/* What `intercept` means for a task's LD_PRELOAD. Launchers apply it, not the library. */
#ifndef ICCL_SETTINGS_PRELOAD_H
#define ICCL_SETTINGS_PRELOAD_H

#include <stdbool.h>

#include "common/util/error.h"

#define ICCL_PRELOAD "LD_PRELOAD"

/*
 * `*preload`, which the caller frees, becomes `own` with just those of our libraries that
 * `intercept` asks for, or NULL if that is nothing. The user's entries stay, in their order. `own`
 * may be NULL. `folders` ends with NULL, and the first that has a library serves.
 */
infinicclResult_t iccl_preload_compose(int intercept, const char *own, const char *const *folders,
                                       char **preload);

/* Whether an entry of LD_PRELOAD is one of our libraries. */
bool iccl_preload_is_ours(const char *entry);

#endif
