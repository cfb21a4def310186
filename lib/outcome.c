#include "lib/outcome.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/settings/outcome.h"
#include "common/util/log.h"
#include "common/util/text.h"
#include "pmix/socket.h"

static struct {
    pid_t pid; /* a forked child is no rank */
    union iccl_address srun;
    char secret[64];
    int tasks;
    atomic_bool has_losses;
    _Atomic uint8_t *causes; /* by task: that of its loss plus one, or 0 */
} outcome;

int iccl_outcome_task(void)
{
    int task = -1;
    iccl_text_to_int(getenv("SLURM_PROCID"), 0, INT_MAX, &task);
    return task;
}

/* Returns whether srun has taken it. */
static bool send_line(const char *line, size_t bytes)
{
    struct iccl_timer timer = iccl_timer_start(ICCL_OUTCOME_SECONDS * ICCL_SECOND);
    int fd = iccl_socket_connect(&outcome.srun, NULL, false);
    const bool sent = fd >= 0 && iccl_socket_write_all(fd, line, bytes, &timer) &&
                      iccl_socket_wait(fd, POLLIN, &timer);
    iccl_socket_close(&fd);
    return sent;
}

static void report(void)
{
    char *line = NULL;
    size_t bytes;
    FILE *out =
        outcome.has_losses && outcome.pid == getpid() ? open_memstream(&line, &bytes) : NULL;
    if (!out)
        return;
    fprintf(out, "%s %d lost", outcome.secret, outcome.tasks);
    for (int task = 0; task < outcome.tasks; task++)
        if (outcome.causes[task])
            fprintf(out, " %d %d", task, outcome.causes[task] - 1);
    fputc('\n', out);
    if (fclose(out) == 0 && !send_line(line, bytes))
        iccl_log(ICCL_LOG_WARN,
                 "cannot tell srun which ranks were left out, so the step may count as failed: %m");
    free(line);
}

static void watch(void)
{
    const char *host = getenv(ICCL_OUTCOME_HOST), *port = getenv(ICCL_OUTCOME_PORT);
    const char *secret = getenv(ICCL_OUTCOME_SECRET);
    if (!secret ||
        !iccl_text_to_int(getenv(ICCL_OUTCOME_TASKS), 1, ICCL_OUTCOME_TASKS_MAX, &outcome.tasks) ||
        !iccl_outcome_parse_address(host, port, &outcome.srun.v6))
        return;
    snprintf(outcome.secret, sizeof outcome.secret, "%s", secret);
    outcome.pid = getpid();
    if ((outcome.causes = calloc(outcome.tasks, sizeof *outcome.causes)))
        atexit(report);
}

void iccl_outcome_watch(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch);
}

void iccl_outcome_note_loss(int task, enum iccl_loss_cause cause)
{
    if (!outcome.causes || task < 0 || task >= outcome.tasks)
        return;
    outcome.causes[task] = cause + 1;
    outcome.has_losses = true;
}
