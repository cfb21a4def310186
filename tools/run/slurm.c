/* The srun commands and the batch script for a file. */
#include <stdlib.h>
#include <string.h>

#include "common/config/protocol.h"
#include "common/util/macros.h"
#include "tools/common/process.h"
#include "tools/run/part.h"

/* Where the commands will run. */
struct place {
    enum iccl_slurm_request request;
    bool heterogeneous; /* an allocation with a component for each part */
};

struct site {
    bool has_plugin;
    int port; /* for the ranks to meet at, where no plugin chooses one */
};

static struct part next_part(const struct job *job, struct place place, size_t first)
{
    return part_from(job, first, place.heterogeneous ? ICCL_SLURM_FOR_JOB : place.request);
}

static struct word_list build_command(const struct job *job, struct place place, size_t node,
                                      int group)
{
    const struct iccl_config_node *at = &job->config.nodes[node];
    int cpus = at->slots * nodes_cpus_per_task(at->profile);
    struct word_list command = {0};
    words_add(&command, "srun");
    if (place.heterogeneous)
        words_add(&command, "--het-group=%d", group);
    if (place.request != ICCL_SLURM_FOR_STEP)
        part_add_options(&command, job, (struct part){node, node + 1}, place.request);
    words_add_all(&command, (char *[]){"--nodes=1", "--ntasks=1", "--mpi=none", NULL});
    words_add(&command, "--nodelist=%s", at->host);
    words_add(&command, "--cpus-per-task=%d", cpus <= job->cpus[node] ? cpus : 1);
    build_add_command(&command, job, node);
    return command;
}

static void build(const struct job *job, struct place place)
{
    struct part part = {0, 0};
    for (int group = 0; job->build && part.end < job->config.node_count; group++) {
        part = next_part(job, place, part.end);
        for (size_t node = part.first; node < part.end; node++) {
            if (build_is_due(job, node)) {
                struct word_list command = build_command(job, place, node, group);
                job_step(job, &command);
            }
        }
    }
}

static bool srun_mentions(const char *option, const char *text)
{
    char *output;
    process_run((char *[]){"srun", (char *)option, NULL}, &output);
    return strstr(output, text);
}

/* What the plugin would give the tasks. */
static void add_rules(struct word_list *command, const struct job *job, struct part part, int port)
{
    const struct iccl_config_node *nodes = job->config.nodes;
    words_add_all(command, (char *[]){"RANK?$SLURM_PROCID", "LOCAL_RANK?$SLURM_LOCALID", NULL});
    words_add(command, "WORLD_SIZE?%d", job_ranks(job));
    words_add(command, "MASTER_ADDR?%s", job->first_address);
    words_add(command, "MASTER_PORT?%d", port);
    for (size_t i = part.first; i < part.end;) {
        const struct iccl_config_node *first = &nodes[i];
        struct word_list hosts = {0};
        for (; i < part.end && nodes[i].profile == first->profile && nodes[i].slots == first->slots;
             i++)
            words_add(&hosts, "%s", nodes[i].host);
        words_add(command, "@%s", words_join(&hosts));
        words_add(command, "LOCAL_WORLD_SIZE?%d", first->slots);
        task_add_rules(command, job, first->profile);
    }
    words_add(command, "@");
}

/* With the plugin, only a program that has to be looked for on the node needs icclrun there. */
static void add_program(struct word_list *command, const struct job *job, struct part part,
                        struct site site)
{
    bool plain = site.has_plugin && !job->config.launcher_script.value;
    for (size_t i = part.first; i < part.end; i++)
        plain &= !job->config.nodes[i].profile->dir || *job->program[0] == '/';
    if (plain) {
        words_add_all(command, job->program);
        return;
    }
    words_add(command, "%s", job->self);
    words_add(command, "--task");
    if (!site.has_plugin)
        add_rules(command, job, part, site.port);
    task_add_program(command, job);
}

/* NULL leaves it to the user's variable, the plugin or Slurm. */
static const char *choose_mpi_type(const struct job *job, bool several, bool has_plugin)
{
    const char *type = getenv("SLURM_MPI_TYPE"), *backend = getenv("ICCL_BACKEND");
    if (type && *type && strcmp(type, "none") != 0)
        return NULL;
    if (!backend || !*backend)
        backend = job_setting(job, "backend");
    /* Open MPI needs PMIx, so it has to take the risk. */
    if (several && job->pmix_may_hang && strcasecmp(backend, "ompi") != 0)
        return "pmi2";
    if (has_plugin)
        return NULL;
    if (strcasecmp(backend, "mpich") == 0)
        return "pmi2";
    return srun_mentions("--mpi=list", "pmix") ? "pmix" : NULL;
}

static void add_component(struct word_list *command, const struct job *job, struct part part,
                          enum iccl_slurm_request request)
{
    bool several = part.first || part.end < job->config.node_count;
    bool ordered = part.end - part.first > 1;
    part_add_layout(command, job, part, ordered);
    if (request != ICCL_SLURM_FOR_STEP)
        part_add_cpus(command, job, part, 0);
    part_add_options(command, job, part, request);
    /* It could otherwise inherit these from an earlier component. */
    if (part.first && !ordered)
        words_add(command, "--distribution=block");
    if (several && nodes_cpus_per_task(job->config.nodes[part.first].profile) == 1)
        words_add(command, "--cpus-per-task=1");
}

static struct word_list launch_command(const struct job *job, struct place place)
{
    struct word_list command = {0};
    struct site site = {srun_mentions("--help", "--iccl-config"), 0};
    if (!site.has_plugin)
        site.port = local_prepare_meeting();
    bool several = next_part(job, place, 0).end < job->config.node_count;
    const char *mpi_type = choose_mpi_type(job, several, site.has_plugin);
    /* The controller cannot tell a late task, if the first component has ended by then. */
    if (several && site.has_plugin) {
        words_add(&command, "env");
        words_add(&command, ICCL_CONFIG_FIRST "=%s", job->config.nodes[0].host);
    }
    for (struct part part = {0, 0}; part.end < job->config.node_count;) {
        part = next_part(job, place, part.end);
        words_add(&command, "%s", part.first ? ":" : "srun");
        if (!part.first && site.has_plugin)
            words_add(&command, "--iccl-config=%s", job->path);
        if (mpi_type)
            words_add(&command, "--mpi=%s", mpi_type);
        add_component(&command, job, part, place.request);
        add_program(&command, job, part, site);
    }
    return command;
}

int slurm_launch(struct job *job)
{
    struct place place = {getenv("SLURM_JOB_ID") ? ICCL_SLURM_FOR_STEP : ICCL_SLURM_FOR_JOB,
                          getenv("SLURM_HET_SIZE") != NULL};
    part_warn_of_arguments(job);
    if (place.request == ICCL_SLURM_FOR_STEP)
        nodes_check_allocation(job);
    /* The plugin reads the file again, with this very program. */
    setenv(ICCL_CONFIG_READER, job->self, 1);
    setenv(ICCL_CONFIG_WARNED, "1", 1);
    unsetenv("SLURM_NTASKS_PER_NODE");
    build(job, place);
    struct word_list command = launch_command(job, place);
    return job_launch(job, &command);
}

int slurm_write_script(struct job *job)
{
    struct place place = {ICCL_SLURM_FOR_STEP,
                          part_from(job, 0, ICCL_SLURM_FOR_JOB).end < job->config.node_count};
    part_warn_of_arguments(job);
    struct word_list command = launch_command(job, place);
    puts("#!/bin/sh");
    for (struct part part = {0, 0}; part.end < job->config.node_count;) {
        struct word_list options = {0};
        part = part_from(job, part.end, ICCL_SLURM_FOR_JOB);
        if (part.first)
            words_print_directive("hetjob");
        part_add_layout(&options, job, part, part_needs_order(job, part));
        part_add_cpus(&options, job, part, 0);
        part_add_options(&options, job, part, ICCL_SLURM_FOR_BATCH);
        for (size_t i = 0; i < options.count; i++)
            words_print_directive(options.items[i]);
    }
    puts("set -e");
    if (job->allocates_in_order) /* each step has a layout of its own */
        puts("unset SLURM_DISTRIBUTION SLURM_ARBITRARY_NODELIST");
    words_print(stdout, (char *[]){"cd", (char *)job->here, NULL});
    job->dry_run = true;
    build(job, place);
    fputs("exec ", stdout);
    return job_launch(job, &command);
}
