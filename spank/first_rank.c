#include "spank/first_rank.h"

#include <errno.h>
#include <slurm/slurm.h>
#include <stdlib.h>
#include <string.h>

#include "common/config/protocol.h"
#include "spank/variables.h"

/* NULL if the list has no such place. */
static char *node_at(const char *nodes, unsigned long place)
{
    void *list = nodes ? slurm_hostlist_create(nodes) : NULL; /* its type differs by release */
    if (!list)
        return NULL;
    char *node;
    while ((node = slurm_hostlist_shift(list)) && place--)
        free(node);
    slurm_hostlist_destroy(list);
    return node;
}

/* What follows `start` in the variable, or NULL if it does not start so. */
static const char *after(spank_t spank, const char *variable, const char *start)
{
    const char *value = iccl_variable_get(spank, variable);
    return value && strncmp(value, start, strlen(start)) == 0 ? value + strlen(start) : NULL;
}

static char *ask_controller(const struct iccl_spank_task *task, uint32_t component, bool *gone)
{
    slurm_step_id_t id = {.job_id = task->job, .step_id = task->step, .step_het_comp = component};
    slurm_step_layout_t *layout = slurm_job_step_layout_get(&id);
    *gone = !layout && errno == ESLURM_INVALID_JOB_ID;
    if (!layout)
        return NULL;
    char *node = NULL;
    for (uint32_t i = 0; !node && i < layout->node_cnt; i++)
        for (uint32_t j = 0; j < layout->tasks[i]; j++)
            if (layout->tids[i][j] == 0)
                node = node_at(layout->node_list, i);
    slurm_job_step_layout_free(layout);
    return node;
}

/* srun gives its pmix plugin "(vector,(FIRST_NODE,NODES,TASKS),...)", in rank order. */
static const char *pmix_mapping(spank_t spank)
{
    return after(spank, "SLURM_MPI_TYPE", "pmix")
               ? after(spank, "SLURM_PMIX_MAPPING_SERV", "(vector,(")
               : NULL;
}

char *iccl_first_rank_guess(spank_t spank)
{
    const char *named = iccl_variable_get(spank, ICCL_CONFIG_FIRST), *mapping = pmix_mapping(spank);
    return named ? strdup(named)
                 : node_at(iccl_variable_get(spank, "SLURM_STEP_NODELIST"),
                           mapping ? strtoul(mapping, NULL, 10) : 0);
}

/*
 * Every task comes here, so the controller is the last resort. It cannot be asked before the fork,
 * where Slurm holds its lock on authentication. Without PMIx no other thread uses the resolver.
 */
static char *find(spank_t spank, const struct iccl_spank_task *task, bool *gone)
{
    if (iccl_variable_get(spank, ICCL_CONFIG_FIRST) || pmix_mapping(spank))
        return iccl_first_rank_guess(spank);
    uint32_t component_size = 0;
    spank_get_item(spank, S_JOB_TOTAL_TASK_COUNT, &component_size);
    /* A step's components are either jobs of their own, or numbered within one job. */
    if (component_size != (uint32_t)task->size)
        return ask_controller(task, iccl_variable_get(spank, "SLURM_HET_SIZE") ? NO_VAL : 0, gone);
    if (after(spank, "SLURM_DISTRIBUTION", "arbitrary"))
        return ask_controller(task, NO_VAL, gone);
    return iccl_first_rank_guess(spank);
}

infinicclResult_t iccl_first_rank_locate(spank_t spank, const struct iccl_spank_task *task,
                                         char **node)
{
    const char *here = iccl_variable_get(spank, "SLURMD_NODENAME");
    bool gone = false;
    *node = find(spank, task, &gone);
    /* Components start and end each by itself, and the controller forgets one that has ended. */
    if (gone && task->rank != 0)
        return infinicclSuccess;
    if (*node && (task->rank != 0 || !here || strcmp(here, *node) == 0))
        return infinicclSuccess;
    free(*node);
    *node = NULL;
    return iccl_fail(
        infinicclSystemError,
        "Slurm does not say which node has rank 0; use --mpi=pmix, or set MASTER_ADDR");
}
