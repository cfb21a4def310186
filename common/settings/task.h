/* What the plugin and the library must agree on about a task, besides its settings. */
#ifndef ICCL_SETTINGS_TASK_H
#define ICCL_SETTINGS_TASK_H

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/*
 * The stores that a PMIx server offers, and the user's choice among them. All clients of a server
 * must use one, and we need the one without files: a container may hide those, PMIx 4's ds21 serves
 * a rank only once, and its ds12 now and then loses a key.
 */
#define ICCL_PMIX_STORES "PMIX_GDS_MODULE"
#define ICCL_PMIX_CHOICE "PMIX_MCA_gds"
#define ICCL_PMIX_STORE "hash"

/* Takes those two variables. enroot's hook sets the choice to the whole offer, which is none. */
static inline bool iccl_task_may_choose_store(const char *offered, const char *chosen)
{
    return offered && (!chosen || strcmp(chosen, offered) == 0);
}

/*
 * A wrapper or a container may drop every variable and descriptor, but it keeps resource limits.
 * So the number of a step's tasks is also left in the one that Linux has ignored since 2.4.25.
 */
void iccl_task_mark(int tasks);
/* The tasks of the step with an --iccl option from which this process descends, or 0. */
int iccl_task_count(void);

/* Slurm's name for this node, as several may share a host; or else the host's. It is cut to fit. */
void iccl_task_node_name(char *name, size_t capacity);

/* The task's variables in one, which no shell expands, for a container that drops the others. */
#define ICCL_TASK_VARIABLES "ICCL_TASK_VARIABLES"
void iccl_task_pack(FILE *packed, const char *name, const char *value);
/* Sets those that are missing, once, and only if Slurm's own are gone. */
void iccl_task_restore(void);

#endif
