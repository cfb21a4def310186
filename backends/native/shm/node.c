#include "backends/native/shm/node.h"

#include <stdlib.h>

#define FEWEST_CELLS 4
/* A rank's rings of one lane shrink to stay within so many cells as the node grows. */
#define LANE_BUDGET 192
#define MOST_TUNED 1024 /* ranks */

static size_t cells_in(int ranks, enum iccl_lane lane)
{
    size_t cells = ICCL_RING_CELLS_MAX;
    while (lane < ICCL_LANE_NODE_BCAST && cells > FEWEST_CELLS && cells * (ranks - 1) > LANE_BUDGET)
        cells /= 2;
    return cells;
}

static struct iccl_cursor *cursors_of(struct iccl_outbox_head *head)
{
    return (struct iccl_cursor *)(head + 1);
}

/* After the cursors come the rings, lane by lane. Lane ICCL_LANES is the end. */
static size_t ring_offset(int ranks, enum iccl_lane lane, int reader)
{
    size_t offset = sizeof(struct iccl_outbox_head) + ranks * sizeof(struct iccl_cursor);
    for (enum iccl_lane before = 0; before < ICCL_LANES; before++) {
        size_t bytes = cells_in(ranks, before) * ICCL_CELL_BYTES;
        size_t rings = before >= ICCL_LANE_NODE_BCAST ? 1 : ranks;
        if (before == lane)
            return offset + reader % rings * bytes;
        offset += rings * bytes;
    }
    return offset;
}

/* A lane between pairs has a writer for each reader. Lane ICCL_LANES is the end. */
static int writer_index(int ranks, enum iccl_lane lane, int reader)
{
    return lane < ICCL_LANE_NODE_BCAST ? (int)lane * ranks + reader
                                       : ICCL_LANE_NODE_BCAST * (ranks - 1) + (int)lane;
}

/* The local ranks on a lane to `peer`. On a broadcast's lane, this rank is among them. */
static struct iccl_places readers_of(const struct iccl_layout *layout, enum iccl_lane lane,
                                     int peer)
{
    const struct iccl_places *own = layout->domains.own;
    if (lane < ICCL_LANE_NODE_BCAST)
        return (struct iccl_places){peer, 1};
    const struct iccl_places domain = own[lane == ICCL_LANE_NODE_BCAST ? 0 : layout->domains.depth];
    return (struct iccl_places){domain.first - own[0].first, domain.count};
}

/* Between nodes a call's time says little about its copies. The largest outboxes have no room. */
static bool is_tuned(const struct iccl_layout *layout)
{
    return layout->nodes == 1 && layout->size > 1 && layout->size <= MOST_TUNED;
}

infinicclResult_t iccl_node_prepare(struct iccl_node *node, const struct iccl_team *team,
                                    const struct iccl_layout *layout,
                                    const struct iccl_neighbours *neighbours)
{
    const int ranks = layout->local_count;
    const size_t classes = is_tuned(layout) && !layout->local ? ICCL_COPY_CLASSES : 0;
    const size_t bytes =
        ring_offset(ranks, ICCL_LANES, 0) + classes * sizeof(struct iccl_copy_class);
    if (bytes > ICCL_EXTENT_BYTES)
        return iccl_fail(infinicclNotSupported,
                         "%d ranks on one node are more than the limit of 1800; use more nodes",
                         ranks);
    *node = (struct iccl_node){.team = team, .layout = layout, .neighbours = neighbours};
    node->heads = calloc(ranks, sizeof *node->heads);
    node->readers = calloc(ranks, sizeof *node->readers);
    if (!node->heads || !node->readers)
        return iccl_fail_memory();
    ICCL_TRY(iccl_shm_make_outbox(neighbours->shm, bytes, writer_index(ranks, ICCL_LANES, 0),
                                  &node->outbox));
    node->own = node->heads[layout->local] =
        (struct iccl_outbox_head *)iccl_segment_at(&neighbours->shm->segment, node->outbox->offset);
    node->own->users = ranks;
    node->outbox->users = &node->own->users;
    node->alarm = &node->own->alarm;
    return infinicclSuccess;
}

static int rank_of(const struct iccl_node *node, int local)
{
    return iccl_layout_rank(node->layout, node->layout->node, local);
}

static pid_t pid_of(const struct iccl_node *node, int local)
{
    return node->neighbours->pids[node->team->members[rank_of(node, local)]->world_rank];
}

static struct iccl_ring ring_between(const struct iccl_node *node, enum iccl_lane lane, int writer,
                                     int reader)
{
    const int ranks = node->layout->local_count;
    char *cells = (char *)node->heads[writer] + ring_offset(ranks, lane, reader);
    return (struct iccl_ring){.cells = (struct iccl_ring_cell *)cells,
                              .cell_count = cells_in(ranks, lane),
                              .slots = &node->neighbours->shm->slots,
                              .alarm = node->alarm};
}

static struct iccl_link *attach_writer(struct iccl_node *node, enum iccl_lane lane, int peer)
{
    const struct iccl_layout *layout = node->layout;
    const int ranks = layout->local_count;
    const bool to_all = lane >= ICCL_LANE_NODE_BCAST;
    const struct iccl_places readers = readers_of(layout, lane, peer);
    const int first = readers.first;
    const unsigned access = node->neighbours->access;
    struct iccl_ring_writer *writer = &node->outbox->writers[writer_index(ranks, lane, peer)];
    *writer = (struct iccl_ring_writer){.ring = ring_between(node, lane, layout->local, peer),
                                        .readers = {cursors_of(node->own) + first, lane,
                                                    readers.count, to_all ? peer - first : -1, 0},
                                        .reader_ranks =
                                            layout->order + layout->start[layout->node] + first,
                                        .may_map = access & ICCL_MAY_MAP};
    /* One copy wins where CPUs are short. Many readers would queue for the writer's page tables. */
    const bool has_long_rings = cells_in(ranks, ICCL_LANE_PAIR) == ICCL_RING_CELLS_MAX;
    writer->prefers_cma = access & ICCL_MAY_READ && (!to_all || readers.count == 2) &&
                          (node->team->oversubscribed || !has_long_rings);
    writer->cma_reduces = has_long_rings;
    writer->mode = lane == ICCL_LANE_P2P ? NULL : &node->mode;
    iccl_ring_writer_init(writer);
    return &writer->ring.link;
}

static struct iccl_link *attach_reader(struct iccl_node *node, enum iccl_lane lane, int peer)
{
    const int self = node->layout->local;
    struct iccl_ring_reader *reader = &node->readers[peer][lane];
    *reader = (struct iccl_ring_reader){.ring = ring_between(node, lane, peer, self),
                                        .cursor = &cursors_of(node->heads[peer])[self].cells[lane],
                                        .team = node->team,
                                        .writer_rank = rank_of(node, peer),
                                        .writer = pid_of(node, peer)};
    iccl_ring_reader_init(reader);
    return &reader->ring.link;
}

infinicclResult_t iccl_node_connect(struct iccl_node *node, const uint64_t *offsets,
                                    struct iccl_links *links)
{
    const struct iccl_layout *layout = node->layout;
    for (int peer = 0; peer < layout->local_count; peer++)
        if (!(node->heads[peer] = (struct iccl_outbox_head *)iccl_segment_at(
                  &node->neighbours->shm->segment, offsets[rank_of(node, peer)])))
            return infinicclSystemError;
    node->alarm = &node->heads[0]->alarm;
    /* The kernel may be unable to read the memory that a GPU's runtime has pinned. */
    if (is_tuned(layout))
        node->tuner = (struct iccl_copy_tuner){
            (void *)((char *)node->heads[0] + ring_offset(layout->local_count, ICCL_LANES, 0)),
            layout->local_count, .decides = !layout->local,
            .may_cma =
                node->neighbours->access & ICCL_MAY_READ && !iccl_team_has_devices(node->team),
            .oversubscribed = node->team->oversubscribed};
    for (int peer = 0; peer < layout->local_count; peer++) {
        struct iccl_links *entry = &links[rank_of(node, peer)];
        for (enum iccl_lane lane = 0; lane < ICCL_LANES; lane++) {
            if (lane < ICCL_LANE_NODE_BCAST || peer == layout->local)
                entry->out[lane] = attach_writer(node, lane, peer);
            if (lane < ICCL_LANE_NODE_BCAST || peer != layout->local)
                entry->in[lane] = attach_reader(node, lane, peer);
        }
    }
    return infinicclSuccess;
}

const char *iccl_node_gone(const struct iccl_node *node, int local)
{
    if (node->heads[local]->status.left)
        return ICCL_HAS_DESTROYED;
    const int rank = node->team->members[rank_of(node, local)]->world_rank;
    return iccl_neighbours_has_exited(node->neighbours, rank) ? "has exited or died" : NULL;
}

int iccl_node_first_gone(const struct iccl_node *node)
{
    for (int local = 0; local < node->layout->local_count; local++)
        if (iccl_node_gone(node, local))
            return rank_of(node, local);
    return -1;
}

void iccl_node_ask_to_wake(struct iccl_node *node, int local, uint64_t doorbell)
{
    node->own->doorbell = doorbell;
    node->heads[local]->wanted = true;
}

void iccl_node_wake_all(struct iccl_node *node)
{
    node->own->wanted = false;
    for (int local = 0; local < node->layout->local_count; local++) {
        _Atomic uint64_t *sleeper = &node->heads[local]->doorbell;
        uint64_t doorbell = *sleeper ? atomic_exchange(sleeper, 0) : 0;
        if (doorbell)
            iccl_context_ring(doorbell);
    }
}

void iccl_node_release(struct iccl_node *node)
{
    if (node->own)
        node->own->status.left = true;
    for (int peer = 0; node->own && peer < node->layout->local_count; peer++) {
        for (enum iccl_lane lane = 0; lane < ICCL_LANES; lane++)
            iccl_ring_reader_release(&node->readers[peer][lane]);
        if (node->heads[peer])
            node->heads[peer]->users--;
    }
    if (node->outbox)
        iccl_shm_retire_outbox(node->neighbours->shm, node->outbox);
    free(node->heads);
    free(node->readers);
}
