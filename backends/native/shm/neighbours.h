/* How the ranks of a node that have never met come to one segment, and what they learn meanwhile.
 */
#ifndef ICCL_NATIVE_NEIGHBOURS_H
#define ICCL_NATIVE_NEIGHBOURS_H

#include "backends/native/shm/handover.h"
#include "backends/native/shm/shm.h"

#define ICCL_SEGMENTS_OFFERED 4

/* What each rank publishes first. */
struct iccl_neighbour_info {
    struct iccl_handover_ticket ticket;       /* of the node's first rank */
    uint64_t segments[ICCL_SEGMENTS_OFFERED]; /* that its process has; 0 for none */
    uint64_t pid_space, user_space;
    uint64_t token;        /* names a socket that it holds while it lives */
    const uint64_t *probe; /* an address in its memory, and what a reader should find there */
    uint64_t probe_value;
    pid_t pid;
};

/* What a rank may do with its neighbours' memory. */
enum iccl_access { ICCL_MAY_READ = 1, ICCL_MAY_MAP = 2, ICCL_SAME_NAMESPACES = 4 };

struct iccl_neighbours {
    struct iccl_shm *shm;
    pid_t *pids;      /* by rank; 0 if a rank is elsewhere, or its pid means nothing here */
    uint64_t *tokens; /* by rank; they serve where there is no pid */
    int token_socket;
    unsigned access; /* enum iccl_access */
    uint64_t probe_value;

    /* Until it has joined. */
    struct iccl_shm *offered[ICCL_SEGMENTS_OFFERED], *fresh;
    int offered_count, listener;
};

#define ICCL_NEIGHBOURS_INIT ((struct iccl_neighbours){.token_socket = -1, .listener = -1})

/* Start-up takes these two, with an exchange between them. It must not move meanwhile. */
infinicclResult_t iccl_neighbours_prepare(struct iccl_neighbours *neighbours,
                                          const struct iccl_layout *layout,
                                          struct iccl_neighbour_info *info);
/* `infos` is by local rank. */
infinicclResult_t iccl_neighbours_join(struct iccl_neighbours *neighbours,
                                       const struct iccl_layout *layout,
                                       const struct iccl_neighbour_info *infos, uint64_t timeout);
void iccl_neighbours_release(struct iccl_neighbours *neighbours);

/* Of a rank of this node, by its number in the world. Any thread may ask. */
bool iccl_neighbours_has_exited(const struct iccl_neighbours *neighbours, int rank);

#endif
