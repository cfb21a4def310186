/*
 * How the native backend reaches the ranks of a world: which share a node, their segment, and the
 * connections to the others. It is worked out once, so that a split needs none of this.
 */
#ifndef ICCL_NATIVE_FABRIC_H
#define ICCL_NATIVE_FABRIC_H

#include "backends/native/net/net.h"
#include "backends/native/shm/neighbours.h"
#include "backends/native/store.h"
#include "common/settings/tuning.h"

struct iccl_fabric {
    struct iccl_tuning tuning;        /* rank 0's holds for all, as copies of a file might differ */
    int size, *leader_of;             /* by world rank: the lowest rank of its node */
    struct iccl_locality *localities; /* by world rank; NULL if none is known */
    struct iccl_neighbours neighbours;
    struct iccl_network *network; /* NULL on one node */
    struct iccl_network_choice choice;
    struct iccl_tcp_endpoint **connections; /* by world rank; NULL on this node */
    struct iccl_store *store;
    uint64_t journal; /* where this rank's part of that lies */
};

/* Not collective. The team has all ranks of its world. */
infinicclResult_t iccl_fabric_make(const struct iccl_team *team, struct iccl_fabric **fabric);
/* For any team of its world. */
infinicclResult_t iccl_fabric_lay_out(const struct iccl_fabric *fabric,
                                      const struct iccl_team *team, struct iccl_layout *layout);

/*
 * The first of two steps, which is collective. `*status` is this rank's failure, before and after;
 * the result is one that all ranks know of. `fabric` and `layout` need exist only without one. The
 * layout is made anew if the ranks' localities have become known.
 */
infinicclResult_t iccl_fabric_meet(struct iccl_fabric *fabric, const struct iccl_team *team,
                                   struct iccl_layout *layout, struct iccl_boot *boot,
                                   infinicclResult_t *status);
/* Then each rank publishes this, which the caller frees, after `skip` bytes that are the caller's.
 */
infinicclResult_t iccl_fabric_describe(const struct iccl_fabric *fabric, size_t skip,
                                       struct iccl_blob *blob);
infinicclResult_t iccl_fabric_connect(struct iccl_fabric *fabric, const struct iccl_team *team,
                                      const struct iccl_layout *layout,
                                      const struct iccl_blob *blobs, size_t skip);

/* Takes NULL, and one that is half made. */
void iccl_fabric_release(struct iccl_fabric *fabric);

/* Fails unless each rank's blob has `least` bytes. */
infinicclResult_t iccl_check_blob_sizes(const struct iccl_team *team, const struct iccl_blob *blobs,
                                        size_t least);

#endif
