/* The options of the job or step that srun, sbatch or salloc has read and is about to request. */
#ifndef ICCL_SPANK_REQUEST_H
#define ICCL_SPANK_REQUEST_H

#include <stdbool.h>

#include "common/util/error.h"

/* False if this Slurm gives a plugin no access; the rest must not be called then. */
bool iccl_request_is_open(void);

/* Whether one of these short options is on the command line or in an #SBATCH line. */
bool iccl_request_has(const char *letters);

/* Whether a long option is set, perhaps by a variable; and its leading number, or 0. */
bool iccl_request_is_set(const char *name);
int iccl_request_number(const char *name);

/* `value` is NULL for a switch. */
infinicclResult_t iccl_request_set(const char *name, const char *value);
/* For an option of srun's whose name Slurm would take for another of sbatch's. */
infinicclResult_t iccl_request_set_letter(char letter, const char *value);
/* Adds to an option that is a list with commas between. */
infinicclResult_t iccl_request_add(const char *name, const char *value);
void iccl_request_unset(const char *name);

#endif
