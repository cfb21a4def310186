#include "tools/run/part.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/config/rules.h"

static const char *value_of(const struct job *job, size_t node, const char *name)
{
    const struct iccl_pair *pair = iccl_pairs_find(&job->config.nodes[node].profile->slurm, name);
    return pair ? pair->value : NULL;
}

static bool agree(const struct job *job, size_t a, size_t b, const char *name)
{
    const char *first = value_of(job, a, name), *second = value_of(job, b, name);
    return first && second ? strcmp(first, second) == 0 : first == second;
}

struct part part_from(const struct job *job, size_t first, enum iccl_slurm_request request)
{
    for (size_t end = first + 1; end < job->config.node_count; end++)
        for (size_t i = 0; i < iccl_slurm_option_count; i++)
            if (iccl_slurm_option_applies(&iccl_slurm_options[i], request) &&
                !agree(job, first, end, iccl_slurm_options[i].name))
                return (struct part){first, end};
    return (struct part){first, job->config.node_count};
}

void part_add_options(struct word_list *words, const struct job *job, struct part part,
                      enum iccl_slurm_request request)
{
    for (size_t i = 0; i < iccl_slurm_option_count; i++) {
        const char *name = iccl_slurm_options[i].name, *value = value_of(job, part.first, name);
        for (size_t node = part.first + 1; value && node < part.end; node++)
            if (!agree(job, part.first, node, name))
                value = NULL;
        if (value && iccl_slurm_option_applies(&iccl_slurm_options[i], request))
            words_add_option(words, name, value);
    }
}

void part_add_layout(struct word_list *words, const struct job *job, struct part part, bool ordered)
{
    struct draft list;
    int tasks = 0;
    draft_open(&list);
    for (size_t i = part.first; i < part.end; i++) {
        const struct iccl_config_node *node = &job->config.nodes[i];
        for (int slot = 0; slot < (ordered ? node->slots : 1); slot++)
            fprintf(list.out, "%s%s", i == part.first && !slot ? "" : ",", node->host);
        tasks += node->slots;
        if (ftell(list.out) > (long)ICCL_PLAN_MAX)
            must(iccl_source_fail(&job->config.source, node->line,
                                  "a node's name for each rank takes more than %zu KiB; lay out a "
                                  "job of this size with srun's own --nodelist and --ntasks",
                                  ICCL_PLAN_MAX / ICCL_KIB));
    }
    if (!ordered) /* newer releases refuse it beside an arbitrary distribution */
        words_add(words, "--nodes=%zu", part.end - part.first);
    words_add(words, "--ntasks=%d", tasks);
    words_add(words, "--nodelist=%s", draft_close(&list));
    if (ordered)
        words_add(words, "--distribution=arbitrary");
}

/* An overcommitted job gets one CPU on each node, however its tasks lie. */
bool part_needs_order(const struct job *job, struct part part)
{
    return job->allocates_in_order && part.end - part.first > 1 &&
           !value_of(job, part.first, "overcommit");
}

/*
 * Older releases share a job's CPUs out with no regard to its order of tasks, so eight ranks could
 * find one CPU. They take only one number of CPUs for all nodes.
 */
void part_add_cpus(struct word_list *words, const struct job *job, struct part part, int each)
{
    int most = 0, smallest = INT_MAX;
    if (job->allocates_in_order || part.end - part.first == 1 ||
        value_of(job, part.first, "mincpus") || value_of(job, part.first, "exclusive") ||
        value_of(job, part.first, "overcommit"))
        return;
    for (size_t i = part.first; i < part.end; i++) {
        const struct iccl_config_node *node = &job->config.nodes[i];
        int needed = node->slots * (each ? each : nodes_cpus_per_task(node->profile));
        most = needed > most ? needed : most;
        smallest = job->cpus[i] < smallest ? job->cpus[i] : smallest;
    }
    if (most <= smallest)
        words_add(words, "--mincpus=%d", most);
    else
        words_add(words, "--exclusive");
}

void part_warn_of_arguments(const struct job *job)
{
    const struct iccl_pairs *arguments = &job->config.backend_args;
    for (size_t i = 0; i < arguments->count; i++) {
        const struct iccl_pair *flag = &arguments->items[i];
        if (!iccl_config_is_mca(flag->name) && !iccl_config_is_export(flag->name) &&
            flag == iccl_pairs_find(arguments, flag->name))
            iccl_source_warn(&job->config.source, flag->line,
                             "%.60s is ignored; only mpirun takes it, under icclrun --launcher "
                             "ompi or mpich",
                             flag->name);
    }
}
