#include "lib/outcome.h"

#include <limits.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/settings/outcome.h"
#include "common/util/log.h"
#include "common/util/text.h"
#include "pmix/boot.h"
#include "pmix/socket.h"

static struct {
    pid_t pid; /* a forked child is no rank */
    union iccl_address srun;
    char secret[64];
    int tasks, task;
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

static void report(int status, void *unused)
{
    (void)unused;
    char *line = NULL;
    size_t bytes;
    FILE *out = outcome.pid == getpid() ? open_memstream(&line, &bytes) : NULL;
    if (!out)
        return;
    bool has_losses = false;
    fprintf(out, "%s %d %d %d", outcome.secret, outcome.tasks, outcome.task, status & 0xff);
    for (int task = 0; task < outcome.tasks; task++)
        if (outcome.causes[task])
            has_losses = fprintf(out, " %d %d", task, outcome.causes[task] - 1);
    fputc('\n', out);
    if (fclose(out) == 0 && !send_line(line, bytes) && has_losses)
        iccl_log(ICCL_LOG_WARN,
                 "task %d cannot tell srun that it has finished, so the step will count as failed: "
                 "%m",
                 outcome.task);
    free(line);
}

static void watch(void)
{
    const char *host = getenv("SLURM_LAUNCH_NODE_IPADDR"), *port = getenv(ICCL_OUTCOME_PORT);
    const char *secret = getenv(ICCL_OUTCOME_SECRET);
    const struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV};
    struct addrinfo *found;
    if (!host || !port || !secret ||
        !iccl_text_to_int(getenv("SLURM_STEP_NUM_TASKS"), 1, ICCL_RANKS_MAX, &outcome.tasks) ||
        getaddrinfo(host, port, &numeric, &found) != 0)
        return;
    memcpy(&outcome.srun, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    snprintf(outcome.secret, sizeof outcome.secret, "%s", secret);
    outcome.pid = getpid();
    outcome.task = iccl_outcome_task();
    if ((outcome.causes = calloc(outcome.tasks, sizeof *outcome.causes)))
        on_exit(report, NULL);
}

void iccl_outcome_watch(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch);
}

void iccl_outcome_note_loss(int task, enum iccl_loss_cause cause)
{
    if (outcome.causes && task >= 0 && task < outcome.tasks)
        outcome.causes[task] = cause + 1;
}
