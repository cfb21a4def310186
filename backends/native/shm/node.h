/* The ranks of one node: their shared memory, the rings in it, and whether they are alive. */
#ifndef ICCL_NATIVE_NODE_H
#define ICCL_NATIVE_NODE_H

#include "backends/native/shm/cma.h"
#include "backends/native/shm/ring.h"
#include "backends/native/shm/segment.h"

/* What each rank publishes before the node is joined. */
struct iccl_node_info {
    struct iccl_segment_ticket ticket; /* of the node's first rank */
    uint64_t pid_space;
    const uint64_t *probe; /* an address in its memory, and what a reader should find there */
    uint64_t probe_value;
    pid_t pid;
};

/* What a rank may do with its neighbours' memory. */
enum iccl_access { ICCL_MAY_READ = 1, ICCL_MAY_MAP = 2 };

struct iccl_node {
    const struct iccl_layout *layout;
    struct iccl_segment segment;
    struct iccl_alarm *alarm;
    struct iccl_rank_status *rank_statuses; /* by local rank, like the next two */
    pid_t *pids;                            /* 0 if a rank's pid means nothing here */
    struct iccl_ring (*rings)[2][ICCL_LANES];
    uint64_t probe_value;
    unsigned access; /* enum iccl_access */
    struct iccl_cma cma;
};

/* Start-up takes these three, with an exchange between each and the next. */
infinicclResult_t iccl_node_prepare(struct iccl_node *node, const struct iccl_layout *layout,
                                    struct iccl_node_info *info);
/* `infos` is by local rank. Sets `access`. */
infinicclResult_t iccl_node_join(struct iccl_node *node, const struct iccl_node_info *infos,
                                 uint64_t deadline);
/* Fills the entries of `links`, which is by rank, for this node's ranks. */
void iccl_node_connect(struct iccl_node *node, unsigned common_access, bool oversubscribed,
                       struct iccl_links *links);

/* How a local rank went away, as the end of a sentence; NULL if it is still here. */
const char *iccl_node_gone(const struct iccl_node *node, int local);
/* The first rank of the node that is gone, or -1. Any thread may ask. */
int iccl_node_first_gone(const struct iccl_node *node);
/* Whether every local rank has entered the collective with this number. */
bool iccl_node_all_entered(const struct iccl_node *node, uint32_t sequence);
/* Lets ranks whose small Sends have filled a ring go on. */
void iccl_node_make_room(struct iccl_node *node);
void iccl_node_release(struct iccl_node *node);

#endif
