/* Starts srun, sbatch or salloc over, for what they decide before a plugin has a say. */
#ifndef ICCL_SPANK_RESTART_H
#define ICCL_SPANK_RESTART_H

#include <stdbool.h>

/* Call before the command reads its options, which may change its arguments and its environment. */
void iccl_restart_remember(void);

/* A variable as the command found it, or NULL. */
const char *iccl_restart_variable(const char *name);

/* Each changes only the next start. A failure is reported by iccl_restart. */
void iccl_restart_set(const char *variable, const char *value);
void iccl_restart_add_option(const char *name, const char *value); /* NULL for a switch */

/* False for an sbatch that has used up its script, such as one from a pipe. */
bool iccl_restart_is_possible(void);

/* Replaces the process, which keeps its id. Returns only on failure, with errno set. */
void iccl_restart(void);

#endif
