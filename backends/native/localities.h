/*
 * How all ranks learn each other's sockets, NUMA nodes and caches: a node's first rank finds them
 * for its node, and sends them with its peer info. Those bytes need no alignment.
 */
#ifndef ICCL_NATIVE_LOCALITIES_H
#define ICCL_NATIVE_LOCALITIES_H

#include "backends/native/algorithms/layout.h"
#include "backends/team.h"
#include "pmix/boot.h"

/* How many bytes this rank has to tell; 0 for most. */
size_t iccl_localities_bytes(const struct iccl_team *team, const struct iccl_layout *layout);
infinicclResult_t iccl_localities_describe(const struct iccl_team *team,
                                           const struct iccl_layout *layout, char *to);

/* Enters what a node has told, if anything. The caller frees `*by_rank`, which starts as NULL. */
infinicclResult_t iccl_localities_learn(const struct iccl_layout *layout, int node,
                                        struct iccl_blob told, struct iccl_locality **by_rank);

#endif
