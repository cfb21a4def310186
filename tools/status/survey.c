/* Asks Slurm about the job, and starts a probe on each of its nodes. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util/clock.h"
#include "tools/common/process.h"
#include "tools/status/status.h"

#define PATIENCE (15 * ICCL_SECOND)
#define COMPONENTS_MAX 128 /* of a heterogeneous job; Slurm's own limit */

struct component {
    char id[16], nodes[16];
};

/* Inside a job, these would shape our step after that job, and load its options. */
static void forget_job_variables(void)
{
    static const char *const starts[] = {"SLURM_", "_SLURM_", "SRUN_", "SQUEUE_", "ICCL_", NULL};
    process_forget_variables(starts, "SLURM_CONF");
}

/* What the command printed before its end or our deadline, or NULL. The caller frees it. */
static char *capture(char *const *command)
{
    int ends[2];
    pid_t child;
    posix_spawn_file_actions_t actions;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    errno = posix_spawnp(&child, *command, &actions, NULL, command, environ);
    bool started = !errno;
    if (!started)
        warnx("cannot run %s: %s; use a login node", *command, strerror(errno));
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    char *text = NULL, chunk[4096];
    size_t bytes;
    FILE *out = started ? open_memstream(&text, &bytes) : NULL;
    struct pollfd input = {ends[0], POLLIN, 0};
    ssize_t got = 1;
    for (uint64_t deadline = iccl_now() + PATIENCE; out && got > 0 && iccl_now() < deadline;)
        if (poll(&input, 1, 100) > 0 && (got = read(ends[0], chunk, sizeof chunk)) > 0)
            fwrite(chunk, 1, got, out);
    if (out)
        fclose(out);
    close(ends[0]);
    if (started && got > 0) {
        kill(child, SIGTERM); /* srun then gives its step back */
        sleep(1);
        kill(child, SIGKILL);
    }
    if (started)
        waitpid(child, NULL, 0);
    return text;
}

/* Returns the number of components, or 0 after saying why. */
static int find_job(const char *job, struct component *components)
{
    char *text =
        capture((char *[]){"squeue", "-h", "-j", (char *)job, "-o", "%A %D %U %T %F", NULL});
    if (!text)
        return 0;
    int count = 0;
    char owner[16], self[16], state[32], array[16], first_array[16] = "";
    const char *problem = NULL;
    snprintf(self, sizeof self, "%u", getuid());
    for (char *rest = text, *line; !problem && count < COMPONENTS_MAX &&
                                   (line = strsep(&rest, "\n")) &&
                                   sscanf(line, "%15s %15s %15s %31s %15s", components[count].id,
                                          components[count].nodes, owner, state, array) == 5;) {
        if (strcmp(owner, self) != 0)
            problem = "belongs to another user, and only its owner can read its records";
        else if (strcmp(array, first_array) == 0)
            problem = "is an array; name one of its jobs, as JOBID_INDEX";
        else if (strcmp(state, "RUNNING") != 0)
            problem = "is not running; see squeue";
        if (!count++)
            snprintf(first_array, sizeof first_array, "%s", array);
    }
    free(text);
    if (!count)
        problem = "is not in the queue; see squeue, or sacct if it has ended";
    if (problem)
        warnx("job %s %s", job, problem);
    return problem ? 0 : count;
}

static bool add_views(struct survey *survey, char *text)
{
    size_t lines = 1;
    for (const char *at = text; *at; at++)
        lines += *at == '\n';
    struct views *views = &survey->views;
    struct view *list = reallocarray(views->list, views->count + lines, sizeof *list);
    if (!list)
        return false;
    views->list = list;
    for (char *line; (line = strsep(&text, "\n"));)
        if (view_parse(&list[views->count], line, strlen(line)))
            survey->silent_nodes -= list[views->count++].kind == VIEW_NODE;
    return true;
}

static bool probe_component(struct survey *survey, char *program, struct component *all, int count,
                            struct component *one)
{
    /* The step holds no CPU, memory or GPU that a step of the job could be waiting for. */
    char *command[32 + COMPONENTS_MAX] = {"srun",         "--jobid",
                                          one->id,        "--nodes",
                                          one->nodes,     "--ntasks",
                                          one->nodes,     "--ntasks-per-node=1",
                                          "--overlap",    "--mem=0",
                                          "--gres=none",  "--mpi=none",

                                          "--input=none", "--chdir=/",
                                          "--quiet",      "--kill-on-bad-exit=0",
                                          "--wait=0",     "--job-name=iccl-status",
                                          program,        PROBE_FLAG};
    char **next = command;
    while (*next)
        next++;
    for (int i = 0; i < count; i++)
        *next++ = all[i].id;
    int nodes = (int)strtol(one->nodes, NULL, 10);
    survey->nodes += nodes;
    survey->silent_nodes += nodes;
    char *text = capture(command);
    bool added = text && add_views(survey, text);
    free(text);
    return added;
}

bool survey_job(const char *job, struct survey *survey)
{
    struct component components[COMPONENTS_MAX];
    char program[PATH_MAX] = "";
    forget_job_variables();
    int count = find_job(job, components);
    if (!count)
        return false;
    bool good = realpath("/proc/self/exe", program);
    for (int i = 0; good && i < count; i++)
        good = probe_component(survey, program, components, count, &components[i]);
    if (good && survey->silent_nodes < survey->nodes)
        return true;
    warnx("no node of job %s answered; they must be up, and have %s", job, program);
    return false;
}
