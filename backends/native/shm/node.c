#include "backends/native/shm/node.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/util/clock.h"

/*
 * By the time that a ring of this size comes round, its lines have left both cores' own caches, so
 * the writer need not take them from the reader. That makes two copies faster than the kernel's
 * one.
 */
#define RING_BYTES (2 * ICCL_MIB)
#define LEAST_RING_BYTES (4 * ICCL_EAGER_BYTES)
/* A rank's rings of one lane shrink to stay within this as the node grows. */
#define LANE_BUDGET (3 * ICCL_MIB)

enum { OUT, IN };

static struct iccl_ring_shape shape_of(int ranks, enum iccl_lane lane)
{
    struct iccl_ring_shape shape = {64, RING_BYTES, lane == ICCL_LANE_NODE_BCAST ? ranks - 1 : 1};
    while (lane != ICCL_LANE_NODE_BCAST && shape.bytes > LEAST_RING_BYTES &&
           shape.bytes * (ranks - 1) > LANE_BUDGET)
        shape.bytes /= 2;
    if (shape.bytes <= 4 * LEAST_RING_BYTES)
        shape.cells = 16;
    return shape;
}

struct head {
    struct iccl_alarm alarm;
    struct iccl_cma_choice choice;
    struct iccl_rank_status rank_statuses[];
};

/* The head, then lane by lane each writer's rings. Lane ICCL_LANES is the end. */
static size_t ring_offset(int ranks, enum iccl_lane lane, int writer, int reader)
{
    size_t offset = sizeof(struct head) + ranks * sizeof(struct iccl_rank_status);
    for (enum iccl_lane before = 0; before < ICCL_LANES; before++) {
        struct iccl_ring_shape shape = shape_of(ranks, before);
        size_t each = before == ICCL_LANE_NODE_BCAST ? 1 : ranks;
        if (before == lane)
            return offset + (writer * each + reader % each) * iccl_ring_size(&shape);
        offset += ranks * each * iccl_ring_size(&shape);
    }
    return offset;
}

static size_t segment_size(const struct iccl_node *node)
{
    return ring_offset(node->layout->local_count, ICCL_LANES, 0, 0);
}

infinicclResult_t iccl_node_prepare(struct iccl_node *node, const struct iccl_layout *layout,
                                    struct iccl_node_info *info)
{
    node->layout = layout;
    node->segment = ICCL_SEGMENT_INIT;
    node->pids = calloc(layout->local_count, sizeof *node->pids);
    node->rings = calloc(layout->local_count, sizeof *node->rings);
    if (!node->pids || !node->rings)
        return iccl_fail_memory();
    if (layout->local == 0)
        ICCL_TRY(iccl_segment_make(&node->segment, segment_size(node)));

    struct stat space = {0};
    stat("/proc/self/ns/pid", &space);
    node->probe_value = iccl_now();
    info->ticket = node->segment.ticket;
    info->pid_space = space.st_ino;
    info->probe = &node->probe_value;
    info->probe_value = node->probe_value;
    info->pid = getpid();
    return infinicclSuccess;
}

/* Containers and Yama often deny it, so each rank tries its neighbour. */
static bool can_read(pid_t pid, const struct iccl_node_info *info)
{
    uint64_t value = 0;
    struct iovec local = {&value, sizeof value}, remote = {(void *)info->probe, sizeof value};
    return pid && process_vm_readv(pid, &local, 1, &remote, 1, 0) == sizeof value &&
           value == info->probe_value;
}

/* This link is guarded like those to its descriptors, and shows that /proc has our numbering. */
static bool can_map(pid_t pid, const struct iccl_node_info *info)
{
    char path[64];
    struct stat space;
    snprintf(path, sizeof path, "/proc/%d/ns/pid", (int)pid);
    return pid && stat(path, &space) == 0 && space.st_ino == info->pid_space;
}

/* Unlike kill, a pidfd also tells of a process that its parent has not reaped. */
static bool has_exited(pid_t pid)
{
    struct pollfd process = {(int)syscall(SYS_pidfd_open, pid, 0), POLLIN, 0};
    if (process.fd < 0)
        return kill(pid, 0) != 0 && errno == ESRCH;
    bool exited = poll(&process, 1, 0) == 1;
    close(process.fd);
    return exited;
}

static infinicclResult_t check_guests(const struct iccl_node *node, const bool *served, bool late)
{
    for (int i = 1; i < node->layout->local_count; i++) {
        bool dead = !served[i] && node->pids[i] && has_exited(node->pids[i]);
        if (dead || (late && !served[i]))
            return iccl_fail(infinicclRemoteError,
                             "rank %d on this node %s during start-up; see that rank's own output",
                             iccl_layout_rank(node->layout, node->layout->node, i),
                             dead ? "has exited or died" : "timed out");
    }
    return infinicclSuccess;
}

static infinicclResult_t serve_guests(struct iccl_node *node, uint64_t deadline)
{
    int ranks = node->layout->local_count;
    bool *served = calloc(ranks, sizeof *served);
    infinicclResult_t result = served ? infinicclSuccess : iccl_fail_memory();
    for (int left = ranks - 1; left && result == infinicclSuccess;) {
        int guest = iccl_segment_serve(&node->segment);
        if (guest > 0 && guest < ranks && !served[guest]) {
            served[guest] = true;
            left--;
        } else {
            result = check_guests(node, served, iccl_now() >= deadline);
        }
    }
    iccl_segment_close(&node->segment);
    free(served);
    return result;
}

infinicclResult_t iccl_node_join(struct iccl_node *node, const struct iccl_node_info *infos,
                                 uint64_t deadline)
{
    int ranks = node->layout->local_count, self = node->layout->local, next = (self + 1) % ranks;
    for (int i = 0; i < ranks; i++)
        if (infos[i].pid_space && infos[i].pid_space == infos[self].pid_space)
            node->pids[i] = infos[i].pid;
    ICCL_TRY(
        self ? iccl_segment_join(&node->segment, segment_size(node), &infos->ticket, self, deadline)
             : serve_guests(node, deadline));
    struct head *head = (struct head *)node->segment.memory;
    node->alarm = &head->alarm;
    node->rank_statuses = head->rank_statuses;
    node->cma = (struct iccl_cma){.choice = &head->choice, .decides = self == 0};
    node->access = (can_read(node->pids[next], &infos[next]) ? ICCL_MAY_READ : 0) |
                   (can_map(node->pids[next], &infos[next]) ? ICCL_MAY_MAP : 0);
    return infinicclSuccess;
}

static struct iccl_link *attach_writer(struct iccl_node *node, enum iccl_lane lane, int peer,
                                       unsigned access, bool oversubscribed)
{
    const struct iccl_layout *layout = node->layout;
    struct iccl_ring_shape shape = shape_of(layout->local_count, lane);
    struct iccl_ring *ring = &node->rings[peer][OUT][lane];
    size_t offset = ring_offset(layout->local_count, lane, layout->local, peer);
    iccl_ring_attach(ring, node->segment.memory + offset, &shape, -1);
    /* One copy wins where CPUs are short. Many readers would queue for the writer's page tables. */
    static const bool always = true;
    if (access & ICCL_MAY_READ && shape.readers == 1 &&
        (oversubscribed || shape.bytes < RING_BYTES / 2))
        ring->uses_cma = &always;
    else if (access & ICCL_MAY_READ && shape.readers == 1 && lane != ICCL_LANE_P2P)
        ring->uses_cma = &node->cma.uses_cma;
    ring->may_map = access & ICCL_MAY_MAP;
    ring->reader_ranks =
        layout->order + layout->start[layout->node] + (lane == ICCL_LANE_NODE_BCAST ? 0 : peer);
    ring->self = lane == ICCL_LANE_NODE_BCAST ? layout->local : 1;
    return &ring->link;
}

static struct iccl_link *attach_reader(struct iccl_node *node, enum iccl_lane lane, int peer)
{
    const struct iccl_layout *layout = node->layout;
    struct iccl_ring_shape shape = shape_of(layout->local_count, lane);
    struct iccl_ring *ring = &node->rings[peer][IN][lane];
    size_t offset = ring_offset(layout->local_count, lane, peer, layout->local);
    int reader = lane == ICCL_LANE_NODE_BCAST ? layout->local - (layout->local > peer) : 0;
    iccl_ring_attach(ring, node->segment.memory + offset, &shape, reader);
    ring->writer_rank = iccl_layout_rank(layout, layout->node, peer);
    ring->writer = node->pids[peer];
    ring->alarm = node->alarm;
    return &ring->link;
}

void iccl_node_connect(struct iccl_node *node, unsigned access, bool oversubscribed,
                       struct iccl_links *links)
{
    const struct iccl_layout *layout = node->layout;
    for (int peer = 0; peer < layout->local_count; peer++) {
        struct iccl_links *entry = &links[iccl_layout_rank(layout, layout->node, peer)];
        for (enum iccl_lane lane = 0; lane < ICCL_LANES; lane++) {
            if (lane != ICCL_LANE_NODE_BCAST || peer == layout->local)
                entry->out[lane] = attach_writer(node, lane, peer, access, oversubscribed);
            if (lane != ICCL_LANE_NODE_BCAST || peer != layout->local)
                entry->in[lane] = attach_reader(node, lane, peer);
        }
    }
}

const char *iccl_node_gone(const struct iccl_node *node, int local)
{
    if (node->rank_statuses[local].left)
        return "has destroyed its communicator";
    return node->pids[local] && has_exited(node->pids[local]) ? "has exited or died" : NULL;
}

int iccl_node_first_gone(const struct iccl_node *node)
{
    for (int local = 0; local < node->layout->local_count; local++)
        if (iccl_node_gone(node, local))
            return iccl_layout_rank(node->layout, node->layout->node, local);
    return -1;
}

bool iccl_node_all_entered(const struct iccl_node *node, uint32_t sequence)
{
    for (int local = 0; local < node->layout->local_count; local++)
        if (iccl_sequence_before(node->rank_statuses[local].entered, sequence))
            return false;
    return true;
}

void iccl_node_make_room(struct iccl_node *node)
{
    for (int peer = 0; peer < node->layout->local_count; peer++)
        iccl_ring_make_room(&node->rings[peer][IN][ICCL_LANE_P2P]);
}

void iccl_node_release(struct iccl_node *node)
{
    if (!node->layout)
        return;
    if (node->rank_statuses)
        node->rank_statuses[node->layout->local].left = true;
    for (int peer = 0; node->rings && peer < node->layout->local_count; peer++)
        for (enum iccl_lane lane = 0; lane < ICCL_LANES; lane++)
            iccl_ring_detach(&node->rings[peer][IN][lane]);
    iccl_segment_release(&node->segment);
    free(node->rings);
    free(node->pids);
}
