#include "spank/srun.h"

#include <limits.h>
#include <slurm/slurm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/util/text.h"
#include "spank/cluster.h"
#include "spank/options.h"
#include "spank/request.h"
#include "spank/restart.h"
#include "spank/variables.h"

#define MPI_TYPE "SLURM_MPI_TYPE"
/* Says that we set the type, and on meeting which of our options, counted from 1. */
#define CHOSEN_AT "SLURM_ICCL_MPI_CHOSEN_AT"

static int chosen_at;
static const char *requested; /* the type that we have put among srun's options */
static bool past_first_component;

void iccl_srun_remember_start(void)
{
    iccl_text_to_int(getenv(CHOSEN_AT), 1, INT_MAX, &chosen_at);
    unsetenv(CHOSEN_AT);
}

/*
 * MPICH speaks PMIx only if it was specially built to. A program that we preload starts its own
 * MPI, which the site has chosen its default for.
 */
static const char *needed_type(void)
{
    struct iccl_settings settings = {0};
    iccl_options_read("backend", &settings);
    iccl_options_read("intercept", &settings);
    const char *site = iccl_cluster_default_mpi();
    if (settings.backend == ICCL_BACKEND_MPICH)
        return "pmi2";
    bool keeps =
        (settings.intercept & ICCL_INTERCEPT_PRELOADED) && settings.backend != ICCL_BACKEND_OMPI
            ? strcmp(site, "none") != 0
            : strncmp(site, "pmix", 4) == 0;
    return keeps ? site : "pmix";
}

infinicclResult_t iccl_srun_choose_mpi(void)
{
    static int option;
    /* The options that led to the last restart come again, and must not undo it. */
    if (++option <= chosen_at)
        return infinicclSuccess;
    const char *needed = needed_type();
    const char *type = iccl_restart_variable(MPI_TYPE);
    /* "none" is no choice: srun leaves it in the environment of salloc's interactive shell. */
    bool users = type && !chosen_at && *type && strcmp(type, "none") != 0;
    if (users)
        return infinicclSuccess;
    /* The variable would look like an --mpi here, and only the first component may have one. */
    if (!type && !requested && !past_first_component && iccl_request_is_open())
        return iccl_request_is_set("mpi") ? infinicclSuccess
                                          : iccl_request_set("mpi", requested = needed);
    if (strcmp(requested ? requested : type ? type : iccl_cluster_default_mpi(), needed) == 0)
        return infinicclSuccess;
    char number[16];
    snprintf(number, sizeof number, "%d", option);
    iccl_restart_set(MPI_TYPE, needed);
    iccl_restart_set(CHOSEN_AT, number);
    iccl_restart();
    return iccl_fail(infinicclSystemError, "cannot choose the MPI type: %m; set " MPI_TYPE "=%s",
                     needed);
}

infinicclResult_t iccl_srun_prepare_step(void)
{
    past_first_component = true;
    /* From 23.11 srun would read ours again for the next component, and drop the user's --mpi. */
    if (chosen_at && SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 11, 0))
        unsetenv(MPI_TYPE);
    if (!iccl_options_given())
        return infinicclSuccess;
    unsetenv("MPI_LOCALNRANKS"); /* from an mpiexec around us, it would pass for one in a task */
    char secret[ICCL_SECRET_LENGTH + 1];
    ICCL_TRY(iccl_variable_make_secret(secret));
    /*
     * Among fewer nodes than TreeWidth, Slurm's tree fence waits only for its own node. That is the
     * barrier in Open MPI's MPI_Init, which then crashes on a message that comes too early.
     */
    if (setenv(ICCL_STEP_SECRET, secret, 1) || setenv(ICCL_PLUGIN_EXPECTED, "1", 1) ||
        setenv("SLURM_PMIX_FENCE", "ring", 0))
        return iccl_fail_memory();
#ifdef GRES_ALLOW_TASK_SHARING
    /* Or a device cgroup would keep tasks that are bound to GPUs from each other's. */
    if (iccl_request_is_open())
        return iccl_request_add("gres-flags", "allow-task-sharing");
#endif
    return infinicclSuccess;
}

infinicclResult_t iccl_srun_explain_exit(void)
{
    /* srun overwrites the variable with the type that it has loaded. */
    const char *type = getenv(MPI_TYPE) ? getenv(MPI_TYPE) : requested;
    if (!iccl_options_given() || !type || strcmp(type, "pmix") != 0 || !iccl_cluster_lacks_pmix())
        return infinicclSuccess;
    return iccl_fail(infinicclNotSupported,
                     "--iccl uses PMIx, but this Slurm has no pmix plugin; add --mpi=pmi2 to meet "
                     "without it, or ask the administrator for a Slurm built --with-pmix");
}
