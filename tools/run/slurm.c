/* The srun commands and the batch script for a file. The plugin gives the tasks their variables. */
#include <stdlib.h>
#include <string.h>

#include "lib/config/protocol.h"
#include "lib/util/macros.h"
#include "tools/run/part.h"

/* Where the commands will run. */
struct place {
    enum request request;
    bool heterogeneous; /* an allocation with a component for each part */
};

static struct part next_part(const struct job *job, struct place place, size_t first)
{
    return part_from(job, first, place.heterogeneous ? REQUEST_JOB : place.request);
}

static struct words build_command(const struct job *job, struct place place, size_t node, int group)
{
    const struct iccl_config_node *at = &job->config.nodes[node];
    int cpus = at->slots * nodes_cpus_per_task(at->profile);
    struct words command = {0};
    words_add(&command, "srun");
    if (place.heterogeneous)
        words_add(&command, "--het-group=%d", group);
    if (place.request != REQUEST_STEP)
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
                struct words command = build_command(job, place, node, group);
                job_step(job, &command);
            }
        }
    }
}

/* Only a program that has to be looked for on the node needs icclrun there. */
static void add_program(struct words *command, const struct job *job, struct part part)
{
    bool plain = !job->config.launcher_script.value;
    for (size_t i = part.first; i < part.end; i++)
        plain &= !job->config.nodes[i].profile->dir || *job->program[0] == '/';
    if (plain) {
        words_add_all(command, job->program);
        return;
    }
    words_add(command, "%s", job->self);
    words_add(command, "--task");
    task_add_program(command, job);
}

/* Open MPI needs PMIx, so it has to take the risk. */
static bool avoids_pmix(const struct job *job)
{
    const struct iccl_pair *backend = iccl_pairs_find(&job->config.common.settings, "ICCL_BACKEND");
    const char *type = getenv("SLURM_MPI_TYPE"), *name = getenv("ICCL_BACKEND");
    if (!name || !*name)
        name = backend ? backend->value : "";
    return job->pmix_may_hang && strcasecmp(name, "ompi") != 0 &&
           (!type || strcmp(type, "none") == 0);
}

static struct words launch_command(const struct job *job, struct place place)
{
    struct words command = {0};
    bool several = next_part(job, place, 0).end < job->config.node_count;
    for (struct part part = {0, 0}; part.end < job->config.node_count;) {
        part = next_part(job, place, part.end);
        words_add(&command, "%s", part.first ? ":" : "srun");
        if (!part.first)
            words_add(&command, "--iccl-config=%s", job->path);
        if (several && avoids_pmix(job))
            words_add(&command, "--mpi=pmi2");
        part_add_layout(&command, job, part, part.end - part.first > 1);
        if (place.request != REQUEST_STEP)
            part_add_cpus(&command, job, part, 0);
        part_add_options(&command, job, part, place.request);
        /* It could otherwise inherit the number of an earlier component. */
        if (several && nodes_cpus_per_task(job->config.nodes[part.first].profile) == 1)
            words_add(&command, "--cpus-per-task=1");
        add_program(&command, job, part);
    }
    return command;
}

int slurm_launch(struct job *job)
{
    struct place place = {getenv("SLURM_JOB_ID") ? REQUEST_STEP : REQUEST_JOB,
                          getenv("SLURM_HET_SIZE") != NULL};
    part_warn_of_arguments(job);
    if (place.request == REQUEST_STEP)
        nodes_check_allocation(job);
    /* The plugin reads the file again, with this very program. */
    setenv(ICCL_CONFIG_READER, job->self, 1);
    setenv(ICCL_CONFIG_WARNED, "1", 1);
    unsetenv("SLURM_NTASKS_PER_NODE");
    build(job, place);
    struct words command = launch_command(job, place);
    return job_launch(job, &command);
}

int slurm_write_script(struct job *job)
{
    struct place place = {REQUEST_STEP,
                          part_from(job, 0, REQUEST_JOB).end < job->config.node_count};
    part_warn_of_arguments(job);
    struct words command = launch_command(job, place);
    puts("#!/bin/sh");
    for (struct part part = {0, 0}; part.end < job->config.node_count;) {
        struct words options = {0};
        part = part_from(job, part.end, REQUEST_JOB);
        if (part.first)
            words_print_directive("hetjob");
        part_add_layout(&options, job, part, false);
        part_add_cpus(&options, job, part, 0);
        part_add_options(&options, job, part, REQUEST_BATCH);
        for (size_t i = 0; i < options.count; i++)
            words_print_directive(options.items[i]);
    }
    puts("set -e");
    words_print(stdout, (char *[]){"cd", (char *)job->here, NULL});
    job->dry_run = true;
    build(job, place);
    fputs("exec ", stdout);
    return job_launch(job, &command);
}
