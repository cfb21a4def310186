/* A bootstrap for some of another bootstrap's ranks. */
#ifndef ICCL_SUBSET_H
#define ICCL_SUBSET_H

#include "pmix/boot.h"

/*
 * Collective over `parent`. The ranks of one color, in the order of their keys, get a bootstrap of
 * their own. Its rounds ride on the parent's, so closing it is collective over the parent too: a
 * rank that is done keeps the other colors company. A negative color gets one only to close it.
 */
infinicclResult_t iccl_boot_split(struct iccl_boot *parent, int color, int key, uint64_t timeout,
                                  struct iccl_boot **subset);

/* For each rank of a bootstrap from iccl_boot_split, its rank in the parent. */
const int *iccl_boot_subset_ranks(const struct iccl_boot *subset);

#endif
