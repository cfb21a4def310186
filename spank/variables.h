/* What srun tells the node through the environment, and the node's access to it. */
#ifndef ICCL_SPANK_VARIABLES_H
#define ICCL_SPANK_VARIABLES_H

#include <slurm/spank.h>

#include "common/util/error.h"

/* Names that start with SLURM_ survive --export=NONE. */
#define ICCL_STEP_SECRET "SLURM_ICCL_SECRET"              /* becomes ICCL_SECRET on the node */
#define ICCL_PLUGIN_EXPECTED "SLURM_ICCL_PLUGIN_EXPECTED" /* stays where the plugin is missing */

#define ICCL_SECRET_LENGTH 32 /* hex digits */
infinicclResult_t iccl_variable_make_secret(char secret[ICCL_SECRET_LENGTH + 1]);

/* On a node: the step's or the task's value, or NULL. It lasts until that variable changes. */
const char *iccl_variable_get(spank_t spank, const char *name);
infinicclResult_t iccl_variable_set(spank_t spank, const char *name, const char *value);

/*
 * On a node: sets a variable that holds for this step only, unless the user gave it a value.
 * A note of it stays in the environment, for iccl_variables_unset_defaults.
 */
infinicclResult_t iccl_variable_set_default(spank_t spank, const char *name, const char *value);

/* In a client that a task started: unsets those, but not what the user changed since. */
void iccl_variables_unset_defaults(void);

#endif
