#include "spank/node.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <slurm/slurm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/config/hosts.h"
#include "common/config/rules.h"
#include "common/settings/task.h"
#include "spank/apptainer.h"
#include "spank/cluster.h"
#include "spank/config.h"
#include "spank/first_rank.h"
#include "spank/intercept.h"
#include "spank/launcher.h"
#include "spank/options.h"
#include "spank/variables.h"

static char *home;

/* Not so the batch, extern and interactive steps, whose variables every inner srun inherits. */
static bool step_has_ranks(spank_t spank)
{
    uint32_t step;
    return spank_get_item(spank, S_JOB_STEPID, &step) == ESPANK_SUCCESS &&
           step <= SLURM_MAX_NORMAL_STEP_ID;
}

/* The site's default holds only for this step, or it would outrank the file of an srun in this
 * task. */
static infinicclResult_t export_setting(spank_t spank, size_t index, int argc, char **argv)
{
    const char *variable = iccl_setting_table[index].variable;
    const char *value = iccl_options_value(index);
    ICCL_TRY(iccl_options_check(index));
    if (value)
        return iccl_variable_set(spank, variable, value);
    value = iccl_options_site_value(index, argc, argv);
    return value ? iccl_variable_set_default(spank, variable, value) : infinicclSuccess;
}

static const char *get(void *spank, const char *name)
{
    return iccl_variable_get(spank, name);
}

static infinicclResult_t set(void *spank, const char *name, const char *value)
{
    return iccl_variable_set(spank, name, value);
}

static infinicclResult_t set_default(void *spank, const char *name, const char *value)
{
    return iccl_variable_set_default(spank, name, value);
}

/* srun tells all components of a job one's number, and files use it for OMP_NUM_THREADS. */
static infinicclResult_t correct_cpus_per_task(spank_t spank)
{
    uint32_t cpus = 0;
    char text[16];
    if (!get(spank, "SLURM_CPUS_PER_TASK") ||
        spank_get_item(spank, S_STEP_CPUS_PER_TASK, &cpus) != ESPANK_SUCCESS || !cpus)
        return infinicclSuccess;
    snprintf(text, sizeof text, "%u", cpus);
    return set(spank, "SLURM_CPUS_PER_TASK", text);
}

static infinicclResult_t export_plan(spank_t spank)
{
    if (!get(spank, ICCL_CONFIG_PLAN))
        return infinicclSuccess;
    ICCL_TRY(correct_cpus_per_task(spank));
    const char *name = get(spank, "SLURMD_NODENAME");
    char node[ICCL_HOST_MAX];
    snprintf(node, sizeof node, "%s", name ? name : "");
    return iccl_plan_apply(get(spank, ICCL_CONFIG_PLAN), node,
                           &(struct iccl_variables){spank, get, set, set_default, home});
}

static infinicclResult_t export_secret(spank_t spank)
{
    const char *secret = iccl_variable_get(spank, ICCL_STEP_SECRET);
    return secret ? iccl_variable_set_default(spank, "ICCL_SECRET", secret) : infinicclSuccess;
}

/* For all the task's programs, MPI's too. */
static infinicclResult_t export_store(spank_t spank)
{
    const char *chosen = get(spank, ICCL_PMIX_CHOICE);
    if (!iccl_task_may_choose_store(get(spank, ICCL_PMIX_STORES), chosen))
        return infinicclSuccess;
    if (chosen)
        ICCL_TRY(set(spank, ICCL_PMIX_CHOICE, ICCL_PMIX_STORE));
    return set(spank, ICCL_PMIX_STORES, ICCL_PMIX_STORE);
}

/* They are sought near the plugin first, so that a build tree and a moved installation work. */
static infinicclResult_t export_files(spank_t spank, bool has_ranks)
{
    Dl_info plugin;
    if (!dladdr(export_files, &plugin))
        return infinicclSuccess;
    char path[PATH_MAX], moved[PATH_MAX];
    snprintf(path, sizeof path, "%s", plugin.dli_fname);
    const char *beside = dirname(path);
    snprintf(moved, sizeof moved, "%.4000s/..%s", beside, strrchr(PKGLIBDIR, '/'));
    const char *folders[] = {beside, moved, PKGLIBDIR, NULL};
    ICCL_TRY(iccl_intercept_export(spank, folders));
    return iccl_apptainer_export(spank, folders, has_ranks);
}

void iccl_node_prepare_step(spank_t spank)
{
    if (!step_has_ranks(spank) || !iccl_options_given())
        return;
    char *first = iccl_first_rank_guess(spank);
    iccl_cluster_remember_address(getenv("SLURMD_NODENAME"));
    iccl_cluster_remember_address(first);
    free(first);
    if (get(spank, ICCL_CONFIG_PLAN))
        home = iccl_rule_find_home(get(spank, "HOME"));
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
    if (has_ranks) {
        ICCL_TRY(iccl_launcher_export(spank));
        ICCL_TRY(export_secret(spank));
        ICCL_TRY(export_store(spank));
        ICCL_TRY(export_plan(spank));
    }
    for (size_t i = 0; i < iccl_setting_count; i++)
        ICCL_TRY(export_setting(spank, i, argc, argv));
    /* In a batch script too: mpirun there starts some ranks itself, and all must be alike. */
    ICCL_TRY(export_files(spank, has_ranks));
    spank_unsetenv(spank, ICCL_CONFIG_PLAN);
    spank_unsetenv(spank, ICCL_CONFIG_FIRST);
    spank_unsetenv(spank, ICCL_STEP_SECRET);
    spank_unsetenv(spank, ICCL_PLUGIN_EXPECTED);
    return infinicclSuccess;
}
