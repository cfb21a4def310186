/* Reads the file for the plugin in srun, sbatch and salloc. common/config/protocol.h has the
 * protocol.
 */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/config/plan.h"
#include "common/config/protocol.h"
#include "common/util/text.h"
#include "tools/run/part.h"

/* What the user told Slurm; 0 where nothing. */
struct given {
    int placed, distributed, nodes, tasks, tasks_per_node, cpus_per_task;
};

static struct given read_given(char **arguments)
{
    struct given given = {0};
    int *fields[] = {&given.placed, &given.distributed,    &given.nodes,
                     &given.tasks,  &given.tasks_per_node, &given.cpus_per_task};
    for (size_t i = 0; i < ICCL_LENGTH(fields); i++)
        if (!iccl_text_to_int(arguments[i], 0, INT_MAX, fields[i]))
            errx(EXIT_USAGE, "the plugin is of another version; install both from one build");
    return given;
}

/* Returns whether the slots still say how many tasks each node has. */
static bool narrow(struct job *job, struct given given)
{
    struct iccl_config *config = &job->config;
    if (given.nodes)
        config->node_count = iccl_min(config->node_count, (size_t)given.nodes);
    for (size_t i = 0; given.tasks_per_node && i < config->node_count; i++)
        config->nodes[i].slots = given.tasks_per_node;
    if (given.tasks && !given.nodes && given.tasks <= job_ranks(job))
        job_keep_ranks(job, given.tasks);
    if (given.tasks)
        config->node_count = iccl_min(config->node_count, (size_t)given.tasks);
    return (size_t)given.nodes <= config->node_count &&
           (!given.tasks || given.tasks == job_ranks(job));
}

static void print_options(char kind, const struct word_list *options)
{
    for (size_t i = 0; i < options->count; i++)
        printf("%c%s\n", kind, options->items[i] + strlen("--"));
}

static void print_setting(const struct job *job, const char *name)
{
    if (*job_setting(job, name))
        printf("%c%s=%s\n", ICCL_CONFIG_SETTING, name, job_setting(job, name));
}

static void print_layout(struct job *job, enum iccl_slurm_request request, bool is_srun,
                         bool by_slots, struct given given)
{
    struct part all = {0, job->config.node_count};
    size_t other =
        part_from(job, 0, request == ICCL_SLURM_FOR_STEP ? request : ICCL_SLURM_FOR_JOB).end;
    if (other < all.end)
        must(iccl_source_fail(&job->config.source, job->config.nodes[other].line,
                              "this node has other slurm: options than the one before. That takes "
                              "a heterogeneous job, which a plugin cannot make; use %s",
                              is_srun ? "icclrun" : "icclrun --sbatch"));
    if (request == ICCL_SLURM_FOR_STEP)
        nodes_check_allocation(job);
    struct word_list layout = {0}, cpus = {0};
    bool ordered = by_slots && !given.distributed && (is_srun || part_needs_order(job, all));
    if (ordered) /* Slurm has counted its nodes before a plugin gets to change them */
        words_add(&layout, "--nodes=%zu", all.end);
    part_add_layout(&layout, job, all, ordered);
    for (size_t i = 0; i < layout.count; i++) {
        const char *option = layout.items[i] + strlen("--");
        bool beyond = (size_t)given.nodes > all.end; /* Slurm then counts the tasks */
        if (!(strncmp(option, "nodes=", 6) == 0 && beyond) &&
            !(strncmp(option, "ntasks=", 7) == 0 && (beyond || given.tasks)))
            printf("%c%s\n", ICCL_CONFIG_LAYOUT, option);
    }
    if (by_slots && request != ICCL_SLURM_FOR_STEP)
        part_add_cpus(&cpus, job, all, given.cpus_per_task);
    print_options(ICCL_CONFIG_DEFAULT, &cpus);
}

int plugin_answer(struct job *job, char **arguments)
{
    if (!arguments[0] || !arguments[1])
        errx(EXIT_USAGE, "--for-plugin is for Slurm's plugin alone");
    struct given given = read_given(arguments + 2);
    bool is_srun = strcmp(arguments[1], "srun") == 0;
    enum iccl_slurm_request request = strcmp(arguments[1], "sbatch") == 0 ? ICCL_SLURM_FOR_BATCH
                                      : is_srun && getenv("SLURM_JOB_ID") ? ICCL_SLURM_FOR_STEP
                                                                          : ICCL_SLURM_FOR_JOB;
    const char *why_not;
    char *plan;
    job_read(job, arguments[0], !getenv(ICCL_CONFIG_WARNED));
    if (!nodes_match(job, &why_not))
        errx(EXIT_FAILURE, "Slurm does not list its nodes: %s", why_not);
    must(iccl_plan_make(&job->config, job->here, &plan));
    part_warn_of_arguments(job);
    if (job->config.launcher_script.value && is_srun && !given.placed)
        iccl_source_warn(&job->config.source, job->config.launcher_script.line,
                         "srun runs the program itself; only icclrun calls launcher_script");
    if (is_srun) {
        print_setting(job, "backend");
        print_setting(job, "intercept");
    }
    print_setting(job, "survive");
    bool by_slots = !given.placed && narrow(job, given);
    struct word_list options = {0};
    part_add_options(&options, job, (struct part){0, job->config.node_count}, request);
    print_options(ICCL_CONFIG_BLOCK, &options);
    if (!given.placed)
        print_layout(job, request, is_srun, by_slots, given);
    fputs(plan, stdout);
    free(plan);
    return EXIT_SUCCESS;
}
