#include "spank/node.h"

#include <slurm/slurm.h>

#include "spank/launcher.h"
#include "spank/options.h"
#include "spank/variables.h"

/* Not so the batch, extern and interactive steps, whose variables every inner srun inherits. */
static bool step_has_ranks(spank_t spank)
{
    uint32_t step;
    return spank_get_item(spank, S_JOB_STEPID, &step) == ESPANK_SUCCESS &&
           step <= SLURM_MAX_NORMAL_STEP_ID;
}

static infinicclResult_t export_setting(spank_t spank, size_t index, int argc, char **argv)
{
    const char *variable = iccl_setting_table[index].variable;
    const char *own = iccl_variable_get(spank, variable);
    const char *value = iccl_options_value(index);
    ICCL_TRY(iccl_options_check(index));
    if (!value && !(own && *own))
        value = iccl_options_site_value(index, argc, argv);
    return value ? iccl_variable_set(spank, variable, value) : infinicclSuccess;
}

static infinicclResult_t export_secret(spank_t spank)
{
    const char *secret = iccl_variable_get(spank, ICCL_STEP_SECRET);
    return secret ? iccl_variable_lend(spank, "ICCL_SECRET", secret) : infinicclSuccess;
}

infinicclResult_t iccl_node_start_task(spank_t spank, int argc, char **argv)
{
    bool has_ranks = step_has_ranks(spank);
    /* Before 24.05, --export can keep sbatch's options from its own script. */
    if (!has_ranks)
        ICCL_TRY(iccl_options_take_inherited(spank));
    if (!iccl_options_given())
        return infinicclSuccess;

    ICCL_TRY(iccl_options_check_site(argc, argv));
    for (size_t i = 0; i < iccl_setting_count; i++)
        ICCL_TRY(export_setting(spank, i, argc, argv));
    if (has_ranks) {
        ICCL_TRY(iccl_launcher_export(spank));
        ICCL_TRY(export_secret(spank));
    }
    spank_unsetenv(spank, ICCL_STEP_SECRET);
    spank_unsetenv(spank, ICCL_PLUGIN_EXPECTED);
    return infinicclSuccess;
}
