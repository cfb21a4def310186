/*
 * Slurm's hooks, each sent to the file for its context.
 *
 * A hook that fails in slurmstepd can drain the node, and one that fails in slurmd keeps it from
 * starting. So on a node only task_init, which runs as the user, ever fails.
 */
#pragma GCC visibility push(default)
#include <slurm/spank.h>
SPANK_PLUGIN(iccl, 1)
#pragma GCC visibility pop

#include <stdlib.h>

#include "spank/client.h"
#include "spank/config.h"
#include "spank/node.h"
#include "spank/options.h"
#include "spank/pyxis.h"
#include "spank/restart.h"
#include "spank/srun.h"
#include "spank/survival.h"
#include "spank/task_exit.h"

static int report(infinicclResult_t result)
{
    if (result == infinicclSuccess)
        return 0;
    slurm_error("iccl: %s", iccl_error_message());
    return -1; /* older releases take only a negative value for a failure */
}

static int take_option(int index, const char *value, int remote)
{
    infinicclResult_t result = iccl_options_take(index, value);
    if (remote)
        return 0;
    if (result == infinicclSuccess)
        result = iccl_options_check(index);
    if (result == infinicclSuccess && spank_context() == S_CTX_LOCAL)
        result = iccl_srun_choose_mpi();
    return report(result);
}

/* Slurm's exit hook is not called when srun gives up before the launch. */
static void explain_exit(void)
{
    report(iccl_srun_explain_exit());
}

int slurm_spank_init(spank_t spank, int argc, char **argv)
{
    iccl_options_tidy_site(argc, argv);
    switch (spank_context()) {
    case S_CTX_LOCAL:
        iccl_srun_remember_start();
        atexit(explain_exit);
        /* fall through */
    case S_CTX_ALLOCATOR:
        iccl_restart_remember();
        iccl_config_forget_order();
        iccl_client_forget_outer_step();
        return report(iccl_options_register(spank, take_option));
    case S_CTX_REMOTE:
        iccl_pyxis_remember(spank);
        iccl_task_exit_prepare(spank);
        report(iccl_options_register(spank, take_option));
        return 0;
    case S_CTX_SLURMD:
        report(iccl_options_check_site(argc, argv));
        return 0;
    default:
        return 0;
    }
}

int slurm_spank_init_post_opt(spank_t spank, int argc, char **argv)
{
    if (spank_remote(spank))
        return 0;
    infinicclResult_t result = iccl_client_check_component(argc, argv);
    if (result == infinicclSuccess)
        result = iccl_config_apply(spank, argc, argv);
    if (result == infinicclSuccess && spank_context() == S_CTX_LOCAL)
        result = iccl_srun_prepare_step();
    if (result == infinicclSuccess)
        result = iccl_survival_request();
    return report(result);
}

int slurm_spank_user_init(spank_t spank, int argc, char **argv)
{
    (void)argc;
    (void)argv;
    iccl_node_prepare_step(spank);
    return 0;
}

int slurm_spank_task_init(spank_t spank, int argc, char **argv)
{
    iccl_task_exit_note_start(spank);
    return report(iccl_node_start_task(spank, argc, argv));
}

int slurm_spank_task_exit(spank_t spank, int argc, char **argv)
{
    (void)argc;
    (void)argv;
    iccl_task_exit_report(spank);
    return 0;
}
