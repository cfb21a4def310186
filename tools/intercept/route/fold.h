/*
 * Reductions for which libinfiniccl has no arithmetic, and scans. It moves the ranks' operands to
 * where they are needed, and MPI_Reduce_local combines them there, from the lowest rank up. So the
 * program's op runs only in its own threads, and need not commute.
 *
 * - Small, or not blocking: one gather, of p n bytes for p ranks and a buffer of n.
 * - Large: each rank folds a shard, between an AllToAllV and a gather of the results; 2 n bytes.
 */
#ifndef ICCL_ROUTE_FOLD_H
#define ICCL_ROUTE_FOLD_H

#include "tools/intercept/route/call.h"

/* Sets the method. Returns why not, or NULL. */
const char *iccl_fold_choose(struct iccl_route_call *call);

#endif
