#include "spank/task_exit.h"

#include <netinet/in.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/settings/outcome.h"
#include "common/util/text.h"
#include "spank/variables.h"

/* The first task to start fills it in, and all lose it when they run their programs. */
static struct {
    atomic_bool is_claimed, is_ready;
    struct sockaddr_in6 srun; /* or a sockaddr_in */
    char secret[ICCL_SECRET_LENGTH + 1];
    int tasks;
    int offset; /* of this component's tasks in a heterogeneous step, which no item gives */
} * shared;

void iccl_task_exit_prepare(spank_t spank)
{
    if (!iccl_variable_get(spank, ICCL_OUTCOME_PORT))
        return;
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        shared = NULL;
}

void iccl_task_exit_note_start(spank_t spank)
{
    if (!shared || atomic_exchange(&shared->is_claimed, true))
        return;
    const char *host = iccl_variable_get(spank, ICCL_OUTCOME_HOST);
    const char *port = iccl_variable_get(spank, ICCL_OUTCOME_PORT);
    const char *secret = iccl_variable_get(spank, ICCL_OUTCOME_SECRET);
    uint32_t in_component;
    int task;
    if (!secret || strspn(secret, "0123456789abcdef") < ICCL_SECRET_LENGTH ||
        !iccl_text_to_int(iccl_variable_get(spank, ICCL_OUTCOME_TASKS), 1, ICCL_OUTCOME_TASKS_MAX,
                          &shared->tasks) ||
        !iccl_text_to_int(iccl_variable_get(spank, "SLURM_PROCID"), 0, shared->tasks - 1, &task) ||
        spank_get_item(spank, S_TASK_GLOBAL_ID, &in_component) != ESPANK_SUCCESS ||
        !iccl_outcome_parse_address(host, port, &shared->srun))
        return;
    memcpy(shared->secret, secret, ICCL_SECRET_LENGTH);
    shared->offset = task - (int)in_component;
    shared->is_ready = true;
}

/* So that a firewall sees the user's connection, and not root's. */
static int open_socket_of(uid_t user, gid_t group)
{
    const gid_t own_group = setfsgid(group);
    const uid_t own_user = setfsuid(user);
    const int fd = socket(shared->srun.sin6_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setfsuid(own_user);
    setfsgid(own_group);
    return fd;
}

/* Returns whether srun has taken it. */
static bool send_line(int fd, const char *line, int bytes)
{
    const struct timeval patience = {ICCL_OUTCOME_SECONDS, 0};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    return TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&shared->srun, sizeof shared->srun)) ==
               0 &&
           TEMP_FAILURE_RETRY(send(fd, line, bytes, MSG_NOSIGNAL)) == bytes &&
           TEMP_FAILURE_RETRY(recv(fd, &(char){0}, 1, 0)) == 0;
}

void iccl_task_exit_report(spank_t spank)
{
    uint32_t task;
    int status;
    uid_t user;
    gid_t group;
    if (!shared || !shared->is_ready ||
        spank_get_item(spank, S_TASK_GLOBAL_ID, &task) != ESPANK_SUCCESS ||
        spank_get_item(spank, S_TASK_EXIT_STATUS, &status) != ESPANK_SUCCESS ||
        spank_get_item(spank, S_JOB_UID, &user) != ESPANK_SUCCESS ||
        spank_get_item(spank, S_JOB_GID, &group) != ESPANK_SUCCESS)
        return;
    char line[ICCL_SECRET_LENGTH + 64];
    const int bytes = snprintf(line, sizeof line, "%s %d ended %u %d\n", shared->secret,
                               shared->tasks, task + shared->offset, status != 0);
    const int fd = open_socket_of(user, group);
    /* Slurm must not wait for each task's time-out, or it would drain the node. */
    shared->is_ready = fd >= 0 && send_line(fd, line, bytes);
    if (fd >= 0)
        close(fd);
}
