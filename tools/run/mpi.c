/* --launcher ompi and mpich: one mpirun, with a section for each node. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/settings/settings.h"
#include "tools/common/process.h"
#include "tools/run/job.h"

/* Debian names each MPI's mpirun; a module's own folder comes earlier in PATH. */
static const char *find_mpirun(bool open_mpi)
{
    const char *names[] = {open_mpi ? "mpirun.openmpi" : "mpirun.mpich", "mpirun", NULL};
    const char *found = process_find_in_path(names);
    if (!found)
        errx(EXIT_NOT_FOUND, "mpirun is not in PATH; install %s, or use another --launcher",
             open_mpi ? "Open MPI" : "MPICH");
    return found;
}

static void add_backend_args(struct word_list *command, const struct job *job, bool open_mpi)
{
    for (size_t i = 0; i < job->config.backend_args.count; i++) {
        const struct iccl_pair *flag = &job->config.backend_args.items[i];
        bool mca = iccl_config_is_mca(flag->name);
        if (iccl_config_is_export(flag->name) || (mca && !open_mpi))
            continue;
        words_add(command, "%s", flag->name);
        for (char *rest = lasting_text("%s", flag->value); rest;) {
            const char *word = strsep(&rest, " ");
            if (*word)
                words_add(command, "%s", word);
            if (mca && rest) { /* the value is one word */
                words_add(command, "%s", rest + strspn(rest, " "));
                break;
            }
        }
    }
}

static struct word_list start_command(const struct job *job, size_t first, size_t end,
                                      bool open_mpi)
{
    struct word_list command = {0};
    words_add(&command, "%s", find_mpirun(open_mpi));
    if (open_mpi && getuid() == 0)
        words_add(&command, "--allow-run-as-root");
    add_backend_args(&command, job, open_mpi);
    if (open_mpi)
        return command;
    struct word_list hosts = {0};
    for (size_t i = first; i < end; i++)
        words_add(&hosts, "%s:%d", job->config.nodes[i].host, job->config.nodes[i].slots);
    words_add(&command, "-hosts");
    words_add(&command, "%s", words_join(&hosts));
    return command;
}

static void add_export(struct word_list *command, const char *variable)
{
    if (getenv(variable))
        words_add_all(command, (char *[]){"-x", (char *)variable, NULL});
}

/* MPICH passes every variable on, and Open MPI those that each section names. */
static void add_section(struct word_list *command, const struct job *job, size_t node, int ranks,
                        bool open_mpi)
{
    words_add(command, "-n");
    words_add(command, "%d", ranks);
    if (!open_mpi)
        return;
    words_add(command, "--host");
    words_add(command, "%s:%d", job->config.nodes[node].host, ranks);
    add_export(command, "ICCL_SECRET");
    for (size_t i = 0; i < iccl_setting_count; i++)
        add_export(command, iccl_setting_table[i].variable);
    for (size_t i = 0; i < job->config.backend_args.count; i++)
        if (iccl_config_is_export(job->config.backend_args.items[i].name))
            add_export(command, job->config.backend_args.items[i].value);
}

static void build(const struct job *job, size_t node, bool open_mpi)
{
    struct word_list command = {0};
    if (!nodes_is_local(job->config.nodes[node].host)) {
        command = start_command(job, node, node + 1, open_mpi);
        if (open_mpi)
            words_add_all(&command, (char *[]){"--bind-to", "none", NULL});
        add_section(&command, job, node, 1, open_mpi);
    }
    build_add_command(&command, job, node);
    job_step(job, &command);
}

/* "localhost" would send each rank to its own node. */
static const char *first_address(const struct job *job)
{
    const char *host = job->config.nodes[0].host;
    if (job->config.node_count == 1 ||
        (strcmp(host, "localhost") != 0 && strcmp(host, "127.0.0.1") != 0))
        return host;
    return nodes_own_name();
}

int mpi_launch(struct job *job, bool open_mpi)
{
    size_t count = job->config.node_count;
    for (size_t i = 0; job->build && i < count; i++)
        if (build_is_due(job, i))
            build(job, i, open_mpi);
    int port = local_prepare_meeting();
    struct word_list command = start_command(job, 0, count, open_mpi);
    for (size_t i = 0; i < count; i++) {
        const struct iccl_config_node *node = &job->config.nodes[i];
        if (i)
            words_add(&command, ":");
        add_section(&command, job, i, node->slots, open_mpi);
        words_add(&command, "%s", job->self);
        words_add(&command, "--task");
        words_add(&command, "RANK=$%s", open_mpi ? "OMPI_COMM_WORLD_RANK" : "PMI_RANK");
        words_add(&command, "LOCAL_RANK=$%s",
                  open_mpi ? "OMPI_COMM_WORLD_LOCAL_RANK" : "MPI_LOCALRANKID");
        words_add(&command, "WORLD_SIZE=%d", job_ranks(job));
        words_add(&command, "LOCAL_WORLD_SIZE=%d", node->slots);
        words_add(&command, "MASTER_ADDR=%s", first_address(job));
        words_add(&command, "MASTER_PORT=%d", port);
        task_add_rules(&command, job, node->profile);
        task_add_program(&command, job);
    }
    return job_launch(job, &command);
}
