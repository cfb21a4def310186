#include "backends/native/shm/neighbours.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/util/text.h"
#include "pmix/socket.h"

/* The ranks of a node share a network namespace, and so its abstract sockets. */
static int claim_token(uint64_t token)
{
    char name[32];
    snprintf(name, sizeof name, "iccl-alive-%" PRIx64, token);
    return iccl_socket_claim(name);
}

static uint64_t name_space(const char *path)
{
    struct stat space = {0};
    stat(path, &space);
    return space.st_ino;
}

infinicclResult_t iccl_neighbours_prepare(struct iccl_neighbours *neighbours,
                                          const struct iccl_layout *layout,
                                          struct iccl_neighbour_info *info)
{
    neighbours->pids = calloc(layout->size, sizeof *neighbours->pids);
    neighbours->tokens = calloc(layout->size, sizeof *neighbours->tokens);
    if (!neighbours->pids || !neighbours->tokens)
        return iccl_fail_memory();
    for (int i = 0; i < ICCL_SEGMENTS_OFFERED; i++) {
        if (!(neighbours->offered[i] = iccl_shm_find_other(neighbours->offered, i)))
            break;
        info->segments[neighbours->offered_count++] = neighbours->offered[i]->id;
    }
    /* In case it is needed: now a failure can still reach the others. */
    if (layout->local == 0) {
        ICCL_TRY(iccl_handover_listen(&neighbours->listener, &info->ticket));
        ICCL_TRY(iccl_shm_open(info->ticket.name, -1, &neighbours->fresh));
    }

    info->token =
        iccl_hash(iccl_socket_process() ^ iccl_now(), (const void *)&neighbours, sizeof(void *));
    if ((neighbours->token_socket = claim_token(info->token)) < 0)
        info->token = 0;
    neighbours->probe_value = iccl_now();
    info->pid_space = name_space("/proc/self/ns/pid");
    info->user_space = name_space("/proc/self/ns/user");
    info->probe = &neighbours->probe_value;
    info->probe_value = neighbours->probe_value;
    info->pid = getpid();
    return infinicclSuccess;
}

/* Containers and Yama often deny it, so each rank tries its neighbour. */
static bool can_read(pid_t pid, const struct iccl_neighbour_info *info)
{
    uint64_t value = 0;
    struct iovec local = {&value, sizeof value}, remote = {(void *)info->probe, sizeof value};
    return pid && process_vm_readv(pid, &local, 1, &remote, 1, 0) == sizeof value &&
           value == info->probe_value;
}

/* This link is guarded like those to its descriptors, and shows that /proc has our numbering. */
static bool can_map(pid_t pid, const struct iccl_neighbour_info *info)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/ns/pid", (int)pid);
    return pid && name_space(path) == info->pid_space;
}

/* Under a `ulimit -v`, views must leave most addresses to the program. */
static bool has_room_for_views(int ranks)
{
    struct rlimit addresses = {0};
    getrlimit(RLIMIT_AS, &addresses);
    return addresses.rlim_cur / 16 >= ranks * ICCL_ARENA_VIEW_GRAIN;
}

/* Unlike kill, a pidfd also tells of a process that its parent has not reaped. */
static bool process_has_exited(pid_t pid)
{
    struct pollfd process = {(int)syscall(SYS_pidfd_open, pid, 0), POLLIN, 0};
    if (process.fd < 0)
        return kill(pid, 0) != 0 && errno == ESRCH;
    bool exited = poll(&process, 1, 0) == 1;
    close(process.fd);
    return exited;
}

bool iccl_neighbours_has_exited(const struct iccl_neighbours *neighbours, int rank)
{
    if (neighbours->pids[rank])
        return process_has_exited(neighbours->pids[rank]);
    int fd = neighbours->tokens[rank] ? claim_token(neighbours->tokens[rank]) : -1;
    bool is_free = fd >= 0;
    iccl_socket_close(&fd);
    return is_free;
}

static infinicclResult_t check_guests(const struct iccl_neighbours *neighbours,
                                      const struct iccl_layout *layout, const bool *served,
                                      bool late)
{
    for (int i = 1; i < layout->local_count; i++) {
        int rank = iccl_layout_rank(layout, layout->node, i);
        bool dead = !served[i] && iccl_neighbours_has_exited(neighbours, rank);
        if (dead || (late && !served[i]))
            return iccl_fail(infinicclRemoteError,
                             "rank %d on this node %s during start-up; see that rank's own output",
                             rank, dead ? "has exited or died" : "timed out");
    }
    return infinicclSuccess;
}

static infinicclResult_t serve_guests(const struct iccl_neighbours *neighbours,
                                      const struct iccl_layout *layout,
                                      const struct iccl_handover_ticket *ticket,
                                      struct iccl_timer *timer)
{
    int ranks = layout->local_count;
    bool *served = calloc(ranks, sizeof *served);
    infinicclResult_t result = served ? infinicclSuccess : iccl_fail_memory();
    for (int left = ranks - 1; left && result == infinicclSuccess;) {
        int guest =
            iccl_handover_serve(neighbours->listener, ticket, neighbours->shm->segment.file);
        if (guest > 0 && guest < ranks && !served[guest]) {
            served[guest] = true;
            left--;
        } else {
            result = check_guests(neighbours, layout, served, iccl_timer_expired(timer));
        }
    }
    free(served);
    return result;
}

/* Its index among those that the rank offers, or -1. */
static int find_segment(const struct iccl_neighbour_info *info, uint64_t id)
{
    for (int i = 0; i < ICCL_SEGMENTS_OFFERED; i++)
        if (info->segments[i] == id)
            return i;
    return -1;
}

/* The first of the first rank's segments that all have, or 0. */
static uint64_t common_segment(const struct iccl_neighbour_info *infos, int ranks)
{
    for (int i = 0; i < ICCL_SEGMENTS_OFFERED && infos->segments[i]; i++) {
        int rank = 1;
        while (rank < ranks && find_segment(&infos[rank], infos->segments[i]) >= 0)
            rank++;
        if (rank == ranks)
            return infos->segments[i];
    }
    return 0;
}

static infinicclResult_t share_segment(struct iccl_neighbours *neighbours,
                                       const struct iccl_layout *layout,
                                       const struct iccl_neighbour_info *infos, uint64_t timeout)
{
    struct iccl_timer timer = iccl_timer_start(timeout);
    uint64_t common = common_segment(infos, layout->local_count);
    if (!common && layout->local) {
        int file;
        ICCL_TRY(iccl_handover_fetch(&infos->ticket, layout->local, &timer, &file));
        return iccl_shm_open(infos->ticket.name, file, &neighbours->shm);
    }
    struct iccl_shm **chosen =
        common ? &neighbours->offered[find_segment(&infos[layout->local], common)]
               : &neighbours->fresh;
    neighbours->shm = *chosen;
    *chosen = NULL;
    return common ? infinicclSuccess : serve_guests(neighbours, layout, &infos->ticket, &timer);
}

static void withdraw_offers(struct iccl_neighbours *neighbours)
{
    while (neighbours->offered_count)
        iccl_shm_drop(neighbours->offered[--neighbours->offered_count]);
    iccl_shm_drop(neighbours->fresh);
    neighbours->fresh = NULL;
    if (neighbours->listener >= 0)
        close(neighbours->listener);
    neighbours->listener = -1;
}

infinicclResult_t iccl_neighbours_join(struct iccl_neighbours *neighbours,
                                       const struct iccl_layout *layout,
                                       const struct iccl_neighbour_info *infos, uint64_t timeout)
{
    const int self = layout->local, next = (self + 1) % layout->local_count;
    bool all_see_pid = true;
    for (int i = 0; i < layout->local_count; i++) {
        const int rank = iccl_layout_rank(layout, layout->node, i);
        if (infos[i].pid_space && infos[i].pid_space == infos[self].pid_space)
            neighbours->pids[rank] = infos[i].pid;
        neighbours->tokens[rank] = infos[i].token;
        all_see_pid &= neighbours->pids[rank] != 0;
    }
    if (all_see_pid)
        iccl_socket_close(&neighbours->token_socket);
    infinicclResult_t result = share_segment(neighbours, layout, infos, timeout);
    withdraw_offers(neighbours);
    pid_t pid = neighbours->pids[iccl_layout_rank(layout, layout->node, next)];
    neighbours->access =
        (can_read(pid, &infos[next]) ? ICCL_MAY_READ : 0) |
        (can_map(pid, &infos[next]) && has_room_for_views(layout->local_count) ? ICCL_MAY_MAP : 0);
    if (infos[next].pid_space == infos[self].pid_space &&
        infos[next].user_space == infos[self].user_space)
        neighbours->access |= ICCL_SAME_NAMESPACES;
    return result;
}

void iccl_neighbours_release(struct iccl_neighbours *neighbours)
{
    withdraw_offers(neighbours);
    iccl_shm_drop(neighbours->shm);
    iccl_socket_close(&neighbours->token_socket);
    free(neighbours->tokens);
    free(neighbours->pids);
}
