#include "spank/outcome.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <slurm/spank.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/records/loss.h"
#include "common/settings/outcome.h"
#include "common/util/text.h"
#include "common/util/thread.h"
#include "spank/cluster.h"
#include "spank/variables.h"

#define LINE_MAX_BYTES ((size_t)12 * ICCL_OUTCOME_TASKS_MAX)
/* How long a rank that has been left out for its silence may outlast all others. */
#define STRAGGLER_SECONDS 10

enum { FINISHED = 1, FAILED = 2, LOST = 4, SILENT = 8 };

static struct {
    pid_t pid;
    int listener;
    char secret[ICCL_SECRET_LENGTH + 1];
    pthread_mutex_t lock;
    int tasks;
    uint8_t *flags; /* by task */
} step = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool next_number(char **line, int high, int *number)
{
    return iccl_text_to_int(strsep(line, " "), 0, high, number);
}

static void take_line(char *line)
{
    int tasks, task, value;
    if (strcmp(strsep(&line, " "), step.secret) != 0 ||
        !next_number(&line, ICCL_OUTCOME_TASKS_MAX, &tasks) || !line)
        return;
    if (!step.flags && (step.flags = calloc(tasks, 1)))
        step.tasks = tasks;
    if (!step.flags || tasks != step.tasks)
        return;
    const bool has_ended = strcmp(strsep(&line, " "), "ended") == 0;
    while (next_number(&line, tasks - 1, &task) && next_number(&line, ICCL_LOSS_CAUSES - 1, &value))
        if (has_ended)
            step.flags[task] |= value ? FAILED : FINISHED;
        else
            step.flags[task] |= value == ICCL_LOSS_SILENT ? LOST | SILENT : LOST;
}

static void hear(int connection, char *line)
{
    const struct timeval patience = {ICCL_OUTCOME_SECONDS, 0};
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    size_t bytes = 0;
    for (ssize_t got; (got = recv(connection, line + bytes, LINE_MAX_BYTES - bytes, 0)) > 0;) {
        bytes += got;
        if (memcmp(line, step.secret, iccl_min(bytes, ICCL_SECRET_LENGTH)) != 0)
            return;
        if (line[bytes - 1] == '\n') {
            line[bytes - 1] = '\0';
            pthread_mutex_lock(&step.lock);
            take_line(line);
            pthread_mutex_unlock(&step.lock);
            return;
        }
    }
}

struct step_tally {
    int finished, lost;
    int unheard;    /* that are not lost */
    int stragglers; /* that are lost, and may still be there */
};

static struct step_tally count_tasks(void)
{
    struct step_tally tally = {0};
    pthread_mutex_lock(&step.lock);
    for (int task = 0; task < step.tasks; task++) {
        tally.finished += step.flags[task] == FINISHED;
        tally.lost += !!(step.flags[task] & LOST);
        tally.unheard += !step.flags[task];
        tally.stragglers += step.flags[task] == (LOST | SILENT);
    }
    pthread_mutex_unlock(&step.lock);
    return tally;
}

/* A rank that is stopped or hangs would hold the step until the job's time limit. */
static void *listen_to_ranks(void *line)
{
    for (struct pollfd listener = {step.listener, POLLIN, 0};;) {
        const struct step_tally tally = count_tasks();
        if (!poll(&listener, 1, tally.stragglers && !tally.unheard ? 1000 * STRAGGLER_SECONDS : -1))
            break;
        const int connection = accept4(step.listener, NULL, NULL, SOCK_CLOEXEC);
        if (connection < 0) {
            iccl_sleep(10 * ICCL_MILLISECOND);
            continue;
        }
        hear(connection, line);
        close(connection);
    }
    slurm_info("iccl: ending the step, as only ranks that were left out may still be in it");
    kill(step.pid, SIGTERM);
    return NULL;
}

/* glibc lets a handler call exit again: it goes on with the other handlers, and the new status. */
static void correct_status(int status, void *unused)
{
    (void)unused;
    if (step.pid != getpid())
        return;
    const struct step_tally tally = count_tasks();
    if (tally.lost && tally.finished && tally.finished + tally.lost == step.tasks) {
        slurm_info("iccl: finished with %d of %d ranks", tally.finished, step.tasks);
        exit(ICCL_EXIT_FEWER_RANKS);
    }
    if (status == ICCL_EXIT_FEWER_RANKS)
        exit(EXIT_FAILURE);
}

/* Slurm may unload its plugins before srun exits. */
static bool stay_loaded(void)
{
    Dl_info plugin;
    return dladdr(stay_loaded, &plugin) &&
           dlopen(plugin.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

infinicclResult_t iccl_outcome_listen(void)
{
    if (step.pid)
        return infinicclSuccess;
    uint16_t port;
    char number[8];
    pthread_t thread;
    ICCL_TRY(iccl_variable_make_secret(step.secret));
    ICCL_TRY(iccl_cluster_listen(&step.listener, &port));
    fcntl(step.listener, F_SETFD, FD_CLOEXEC);
    snprintf(number, sizeof number, "%u", port);
    step.pid = getpid();
    static char *line; /* takes memory only where it is touched */
    if (!(line = malloc(LINE_MAX_BYTES)) || setenv(ICCL_OUTCOME_PORT, number, 1) ||
        setenv(ICCL_OUTCOME_SECRET, step.secret, 1) || !stay_loaded() ||
        on_exit(correct_status, NULL))
        return iccl_fail_memory();
    if (!iccl_thread_start(&thread, "iccl-outcome", listen_to_ranks, line))
        return iccl_fail(infinicclSystemError, "cannot start a thread; raise ulimit -u");
    pthread_detach(thread);
    return infinicclSuccess;
}
