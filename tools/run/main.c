/* icclrun: the flags, and the choice of a launcher. */
#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "common/util/text.h"
#include "config.h"
#include "tools/common/process.h"
#include "tools/run/job.h"

static const char usage[] =
    "Usage: icclrun [FLAGS] PROGRAM [ARGS]\n"
    "Start PROGRAM on the nodes of a cluster.yaml, or as N ranks on this machine.\n"
    "\n"
    "  -c, --config FILE    the cluster ($ICCL_CONFIG, or ./cluster.yaml)\n"
    "  -n N                 alone: N ranks on this machine; with a file: its first N slots\n"
    "      --launcher NAME  slurm (where Slurm answers), ompi, mpich, or none for this machine\n"
    "      --build          first build the project, once for each type of node\n"
    "      --dry-run        print the commands instead of running them\n"
    "      --sbatch         print a batch script instead of running\n"
    "  -h, --help\n"
    "      --version\n";

enum launcher { SLURM, OMPI, MPICH, NONE, UNCHOSEN };
static const char *const launchers[] = {"slurm", "ompi", "mpich", "none"};

struct flags {
    const char *file;
    enum launcher launcher;
    int ranks;
    bool script;
};

static enum launcher find_launcher(const char *name)
{
    for (enum launcher i = SLURM; i < UNCHOSEN; i++)
        if (strcasecmp(name, launchers[i]) == 0)
            return i;
    errx(EXIT_USAGE, "'%s' is not a launcher; use slurm, ompi, mpich or none", name);
}

static int finish(int status)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        err(EXIT_FAILURE, "cannot write the output");
    return status;
}

static void take_flag(int flag, struct flags *flags, struct job *job)
{
    switch (flag) {
    case 'c':
        flags->file = optarg;
        break;
    case 'n':
        if (!iccl_text_to_int(optarg, 1, ICCL_CONFIG_NODES_MAX * ICCL_CONFIG_SLOTS_MAX,
                              &flags->ranks))
            errx(EXIT_USAGE, "-n takes a number of ranks from 1, not '%s'", optarg);
        break;
    case 'l':
        flags->launcher = find_launcher(optarg);
        break;
    case 'b':
        job->build = true;
        break;
    case 'd':
        job->dry_run = true;
        break;
    case 's':
        flags->script = true;
        break;
    case 'h':
        fputs(usage, stdout);
        exit(finish(EXIT_SUCCESS));
    case 'v':
        puts("icclrun " PACKAGE_VERSION);
        exit(finish(EXIT_SUCCESS));
    default:
        errx(EXIT_USAGE, "see --help");
    }
}

static struct flags read_flags(int argc, char **argv, struct job *job)
{
    static const struct option options[] = {
        {"config", required_argument, NULL, 'c'}, {"launcher", required_argument, NULL, 'l'},
        {"build", no_argument, NULL, 'b'},        {"dry-run", no_argument, NULL, 'd'},
        {"sbatch", no_argument, NULL, 's'},       {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},      {0}};
    struct flags flags = {.launcher = UNCHOSEN};
    for (int flag; (flag = getopt_long(argc, argv, "+c:n:h", options, NULL)) != -1;)
        take_flag(flag, &flags, job);
    job->program = argv + optind;
    if (optind == argc || !**job->program || **job->program == '-')
        errx(EXIT_USAGE, "name a program, as in: icclrun -n 4 ./app");
    if (flags.script && flags.launcher != UNCHOSEN && flags.launcher != SLURM)
        errx(EXIT_USAGE, "--sbatch goes with --launcher slurm only");
    if (flags.script)
        flags.launcher = SLURM;
    return flags;
}

static const char *find_file(const struct flags *flags)
{
    const char *variable = getenv("ICCL_CONFIG");
    if (flags->file)
        return flags->file;
    if (variable && *variable && strcmp(variable, "none") != 0)
        return variable;
    return access("cluster.yaml", F_OK) == 0 ? "cluster.yaml" : NULL;
}

static int launch_here(const struct job *job, size_t node, int ranks)
{
    if (ranks > ICCL_CONFIG_SLOTS_MAX)
        errx(EXIT_USAGE, "one machine takes at most %d ranks", ICCL_CONFIG_SLOTS_MAX);
    if (!job->config.node_count)
        return local_launch(job, &job->config.common, ranks);
    if (job->build) {
        struct job alone = *job;
        struct word_list command = {0};
        alone.config.nodes += node;
        if (build_is_due(&alone, 0))
            build_add_command(&command, &alone, 0);
        job_step(job, &command);
    }
    return local_launch(job, job->config.nodes[node].profile, ranks);
}

static size_t find_this_machine(const struct job *job)
{
    for (size_t i = 0; i < job->config.node_count; i++)
        if (nodes_is_local(job->config.nodes[i].host))
            return i;
    errx(EXIT_FAILURE, "%s does not list this machine; add '- ip: localhost' for --launcher none",
         job->config.source.path);
}

static void refuse_separator(const struct job *job)
{
    for (char **word = job->program; *word; word++)
        if (strcmp(*word, ":") == 0)
            errx(EXIT_USAGE, "srun and mpirun would take the argument ':' as the start of another "
                             "command; pass it from a script");
}

static int launch_file(struct job *job, struct flags flags)
{
    if (flags.launcher == NONE)
        return launch_here(job, find_this_machine(job), flags.ranks ? flags.ranks : 1);
    if (flags.ranks > job_ranks(job))
        errx(EXIT_USAGE, "-n is %d, but %s has %d slots", flags.ranks, job->config.source.path,
             job_ranks(job));
    if (flags.ranks)
        job_keep_ranks(job, flags.ranks);
    /* In an allocation, mpirun too knows the nodes by Slurm's names. */
    bool in_job = getenv("SLURM_JOB_ID"),
         by_mpi = flags.launcher == OMPI || flags.launcher == MPICH;
    const char *why_not = NULL;
    if ((in_job || !by_mpi) && !nodes_match(job, &why_not) && (in_job || flags.launcher == SLURM))
        errx(EXIT_FAILURE, "Slurm does not answer: %s", why_not);
    if (why_not && job->config.node_count == 1 && nodes_is_local(job->config.nodes[0].host))
        return launch_here(job, 0, job_ranks(job));
    refuse_separator(job);
    if (why_not)
        warnx("using --launcher ompi, since Slurm does not answer: %s", why_not);
    if (by_mpi || why_not)
        return mpi_launch(job, flags.launcher != MPICH);
    return flags.script ? slurm_write_script(job) : slurm_launch(job);
}

int main(int argc, char **argv)
{
    static struct job job;
    setvbuf(stderr, NULL, _IOLBF, 0);
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "--task") == 0)
        task_exec(task_apply_rules(argv + 2));
    signal(SIGCHLD, SIG_DFL);
    if (strcmp(mode, "--build-task") == 0)
        return finish(build_here(argv + 2));
    job.here = process_current_folder();
    job.self = process_own_program();
    if (strcmp(mode, "--for-plugin") == 0)
        return finish(plugin_answer(&job, argv + 2));

    struct flags flags = read_flags(argc, argv, &job);
    const char *file = find_file(&flags);
    bool by_count = flags.ranks && !flags.file && !job.build;
    if (by_count && flags.launcher >= NONE) {
        if (file && flags.launcher == UNCHOSEN && !getenv("SLURM_STEP_ID"))
            warnx("-n alone runs on this machine; add -c %s for that file's nodes", file);
        return finish(launch_here(&job, 0, flags.ranks));
    }
    if (file)
        job_read(&job, file, true);
    else if (by_count && flags.launcher != SLURM)
        job_use_this_machine(&job, flags.ranks);
    else if (by_count)
        errx(EXIT_USAGE, "there is no cluster.yaml here; without one, use srun --iccl -n %d",
             flags.ranks);
    else
        errx(EXIT_USAGE, "there is no cluster.yaml here; give -c FILE, or -n N alone for ranks on "
                         "this machine");
    return finish(launch_file(&job, flags));
}
