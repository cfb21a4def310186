/* What the plugin and the library must agree on about a task, besides its settings. */
#ifndef ICCL_SETTINGS_TASK_H
#define ICCL_SETTINGS_TASK_H

#include <stdio.h>

/* The stores that a PMIx server offers, with commas between. A client takes the best of them. */
#define ICCL_PMIX_STORES "PMIX_GDS_MODULE"
#define ICCL_PMIX_CHOICE "PMIX_MCA_gds" /* the user's, among those */

/*
 * `offered`, or a constant in its place. PMIx 4's stores in shared memory will not do: ds21 has one
 * lock for each rank, so a second connection finds nothing in it, and ds12 now and then loses a
 * key.
 */
const char *iccl_task_stores(const char *offered);

/*
 * A wrapper or a container may drop every variable and descriptor, but it keeps resource limits.
 * So the number of a step's tasks is also left in the one that Linux has ignored since 2.4.25.
 */
void iccl_task_mark(int tasks);
/* The tasks of the step with an --iccl option from which this process descends, or 0. */
int iccl_task_count(void);

/* The task's variables in one, which no shell expands, for a container that drops the others. */
#define ICCL_TASK_VARIABLES "ICCL_TASK_VARIABLES"
void iccl_task_pack(FILE *packed, const char *name, const char *value);
/* Sets those that are missing, once, and only if Slurm's own are gone. */
void iccl_task_restore(void);

#endif
