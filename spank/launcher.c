#include "spank/launcher.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/settings/settings.h"
#include "common/settings/task.h"
#include "common/util/text.h"
#include "spank/cluster.h"
#include "spank/first_rank.h"
#include "spank/variables.h"

/* Below the ports that Linux hands out by itself. */
#define FIRST_PORT 20000
#define PORT_COUNT 10000
#define PORTS_PER_JOB 97 /* shares no factor with PORT_COUNT, so jobs use every port in turn */

static infinicclResult_t read_number(spank_t spank, const char *name, int *number)
{
    if (!iccl_text_to_int(iccl_variable_get(spank, name), 0, INT_MAX, number))
        return iccl_fail(infinicclSystemError, "Slurm gave the task no number in %s", name);
    return infinicclSuccess;
}

static infinicclResult_t export_number(spank_t spank, const char *name, long long number)
{
    char text[24];
    snprintf(text, sizeof text, "%lld", number);
    return iccl_variable_set_default(spank, name, text);
}

static infinicclResult_t export_address(spank_t spank, const struct iccl_spank_task *task)
{
    const char *own = iccl_variable_get(spank, "MASTER_ADDR");
    if (own && *own)
        return infinicclSuccess;
    char *node, address[ICCL_ADDRESS_MAX];
    ICCL_TRY(iccl_first_rank_locate(spank, task, &node));
    if (!node)
        return infinicclSuccess;
    iccl_cluster_node_address(node, address);
    free(node);
    return iccl_variable_set_default(spank, "MASTER_ADDR", address);
}

static infinicclResult_t export_own_address(spank_t spank)
{
    const char *node = iccl_variable_get(spank, "SLURMD_NODENAME");
    char address[ICCL_ADDRESS_MAX];
    if (!node)
        return infinicclSuccess;
    iccl_cluster_node_address(node, address);
    return iccl_variable_set_default(spank, ICCL_NODE_ADDRESS, address);
}

infinicclResult_t iccl_launcher_export(spank_t spank)
{
    /* From the environment, because SPANK's items describe one component only. */
    struct iccl_spank_task task;
    int local_rank;
    ICCL_TRY(read_number(spank, "SLURM_PROCID", &task.rank));
    ICCL_TRY(read_number(spank, "SLURM_STEP_NUM_TASKS", &task.size));
    ICCL_TRY(read_number(spank, "SLURM_LOCALID", &local_rank));
    ICCL_TRY(read_number(spank, "SLURM_JOB_ID", &task.job));
    ICCL_TRY(read_number(spank, "SLURM_STEP_ID", &task.step));
    uint32_t local_size;
    if (spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &local_size) != ESPANK_SUCCESS)
        return iccl_fail(infinicclSystemError, "Slurm does not say how many tasks the node has");

    iccl_task_mark(task.size);
    ICCL_TRY(export_number(spank, "RANK", task.rank));
    ICCL_TRY(export_number(spank, "WORLD_SIZE", task.size));
    ICCL_TRY(export_number(spank, "LOCAL_RANK", local_rank));
    ICCL_TRY(export_number(spank, "LOCAL_WORLD_SIZE", local_size));
    long long offset = ((long long)task.job * PORTS_PER_JOB + task.step) % PORT_COUNT;
    ICCL_TRY(export_number(spank, "MASTER_PORT", FIRST_PORT + offset));
    ICCL_TRY(export_own_address(spank));
    return export_address(spank, &task);
}
