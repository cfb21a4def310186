#include "tools/bench/campaign/launch.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/config/plan.h"
#include "common/config/slurm.h"
#include "common/util/text.h"
#include "tools/common/exit.h"
#include "tools/common/process.h"

char *iccl_launch_program(const char *name)
{
    char *folder = dirname(process_own_program()), *last = strrchr(folder, '/');
    /* In a build tree, libtool's scripts one folder up are what finds the library. */
    if (strcmp(last, "/.libs") == 0)
        *last = '\0';
    return lasting_text("%s/%s", folder, name);
}

static int number_in(const char *variable, int fallback)
{
    int number;
    return iccl_text_to_int(getenv(variable), 0, INT_MAX, &number) ? number : fallback;
}

/* A shell from `srun --pty` is a task too, but its command line was not given to the others. */
static bool is_one_of_tasks(void)
{
    return number_in("SLURM_STEP_NUM_TASKS", 1) > 1 && !getenv("SLURM_PTY_PORT");
}

int iccl_launch_task(void)
{
    return is_one_of_tasks() ? number_in("SLURM_PROCID", 0) : 0;
}

/* A new step would take these for its own: another step's CPUs, devices and meeting place. */
static void forget_step(void)
{
    static const char *const starts[] = {
        "SLURM_CPU_BIND",  "SLURM_MEM_BIND", "SLURM_MPI_TYPE=", "SLURM_STEP", "SLURM_DISTRIBUTION=",
        "PMIX_NAMESPACE=", "PMIX_RANK=",     "PMIX_SERVER_",    "PMI_",       NULL};
    process_forget_variables(starts, NULL);
}

struct iccl_launch iccl_launch_prepare(const struct iccl_campaign *campaign, bool force_slurm)
{
    bool in_job = getenv("SLURM_JOB_ID"), wants_slurm = force_slurm || campaign->nodes > 1;
    const char *path = campaign->blocks.source.path;
    if (campaign->launcher == ICCL_LAUNCH_LOCAL && wants_slurm)
        errx(EXIT_USAGE,
             "%s has 'launcher: local', which is one node without Slurm; use 'launcher: slurm'",
             path);
    struct iccl_launch launch = {.campaign = campaign};
    launch.slurm = campaign->launcher == ICCL_LAUNCH_SLURM ||
                   (campaign->launcher == ICCL_LAUNCH_AUTO &&
                    (in_job || wants_slurm || campaign->blocks.common.slurm.count));
    if (launch.slurm && !force_slurm && is_one_of_tasks()) {
        words_add(&launch.layout, "--nodes=%d", number_in("SLURM_STEP_NUM_NODES", 1));
        words_add(&launch.layout, "--ntasks=%d", number_in("SLURM_STEP_NUM_TASKS", 1));
        if (getenv("SLURM_STEP_NODELIST"))
            words_add(&launch.layout, "--nodelist=%s", getenv("SLURM_STEP_NODELIST"));
    } else {
        int nodes = campaign->nodes ? campaign->nodes : number_in("SLURM_JOB_NUM_NODES", 1);
        words_add(&launch.layout, "--nodes=%d", nodes);
        words_add(&launch.layout, "--ntasks=%d", nodes * campaign->ranks_per_node);
        words_add(&launch.layout, "--ntasks-per-node=%d", campaign->ranks_per_node);
    }
    if (launch.slurm && !force_slurm && getenv("SLURM_STEP_ID")) {
        words_add(&launch.layout, "--overlap");
        forget_step();
    }
    return launch;
}

/* The layout, and the options of the slurm: block that go with the request. */
static void add_options(struct word_list *words, const struct iccl_launch *launch,
                        enum iccl_slurm_request request)
{
    const struct iccl_pairs *block = &launch->campaign->blocks.common.slurm;
    words_add_all(words, launch->layout.items);
    for (const struct iccl_pair *pair = block->items; pair < block->items + block->count; pair++)
        if (pair->value && iccl_slurm_option_applies(iccl_slurm_option_find(pair->name), request))
            words_add_option(words, pair->name, pair->value);
}

struct word_list iccl_launch_request(const struct iccl_launch *launch, bool batch)
{
    struct word_list options = {0};
    words_add(&options, "--job-name=iccl-bench");
    add_options(&options, launch, batch ? ICCL_SLURM_FOR_BATCH : ICCL_SLURM_FOR_JOB);
    return options;
}

static void add_rule(struct word_list *command, const char *start, const char *literal)
{
    struct draft draft;
    iccl_plan_write_literal(draft_open(&draft), literal);
    words_add(command, "%s%s", start, draft_close(&draft));
}

/* `icclrun --task` applies these on the node, so they touch the ranks and not the launcher. */
static void add_rules(struct word_list *command, const struct iccl_campaign *campaign,
                      const char *traces)
{
    const struct iccl_pairs *variables = &campaign->blocks.common.variables,
                            *settings = &campaign->blocks.common.settings;
    for (size_t i = 0; i < variables->count; i++)
        words_add(command, "%s%c%s", variables->items[i].name,
                  iccl_config_prepends(variables->items[i].name) ? '+' : '=',
                  variables->items[i].value);
    for (size_t i = 0; i < settings->count; i++)
        words_add(command, "%s=%s", settings->items[i].name, settings->items[i].value);
    for (size_t i = campaign->preloads.count; i-- > 0;)
        add_rule(command, "LD_PRELOAD+", campaign->preloads.items[i]);
    add_rule(command, "ICCL_PROFILE=", traces ? traces : "none");
    add_rule(command, "ICCL_MONITOR=",
             traces && campaign->monitors.count ? words_join(&campaign->monitors) : "none");
}

static bool is_mpi(const char *backend)
{
    return strcmp(backend, "ompi") == 0 || strcmp(backend, "mpich") == 0;
}

void iccl_launch_settle(struct iccl_launch *launch, const char *folder, bool dry_run)
{
    launch->machine = lasting_text("%s/cluster.yaml", folder);
    char **backend = launch->campaign->backends.items;
    while (*backend && !is_mpi(*backend))
        backend++;
    if (!*backend || launch->slurm || dry_run)
        return;
    FILE *out = fopen(launch->machine, "wxe");
    if (!out ||
        fprintf(out, "nodes:\n- {ip: localhost, slots: %d}\n", launch->campaign->ranks_per_node) <
            0 ||
        fclose(out) != 0)
        err(EXIT_FAILURE, "cannot write %s", launch->machine);
}

static void add_local_launcher(struct word_list *command, const struct iccl_launch *launch,
                               const char *backend)
{
    words_add(command, "%s", iccl_launch_program("icclrun"));
    words_add(command, "--launcher=%s", is_mpi(backend) ? backend : "none");
    if (is_mpi(backend))
        words_add(command, "--config=%s", launch->machine);
    else
        words_add(command, "-n%d", launch->campaign->ranks_per_node);
}

struct word_list iccl_launch_command(const struct iccl_launch *launch, const char *backend,
                                     const char *traces, const struct word_list *arguments)
{
    struct word_list command = {0};
    char *icclrun = iccl_launch_program("icclrun");
    if (launch->slurm) {
        words_add_all(&command, (char *[]){"srun", lasting_text("--iccl-backend=%s", backend),
                                           "--kill-on-bad-exit", NULL});
        /* srun does not inherit this from the allocation. */
        if (getenv("SLURM_CPUS_PER_TASK"))
            words_add(&command, "--cpus-per-task=%s", getenv("SLURM_CPUS_PER_TASK"));
        add_options(&command, launch, ICCL_SLURM_FOR_STEP);
    } else {
        add_local_launcher(&command, launch, backend);
    }
    words_add_all(&command,
                  (char *[]){icclrun, "--task", lasting_text("ICCL_BACKEND=%s", backend), NULL});
    add_rules(&command, launch->campaign, traces);
    words_add_all(&command, (char *[]){"--", iccl_launch_program("iccl-bench"), NULL});
    words_add_all(&command, arguments->items);
    return command;
}
