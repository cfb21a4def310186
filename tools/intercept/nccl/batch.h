/*
 * Runs a group's calls, or a call that is in none. libinfiniccl cannot work inside a group of
 * NCCL's, so a group has three parts, in the same order on all ranks: the collectives that NCCL was
 * given at once, then ours, then the Sends and Recvs.
 */
#ifndef ICCL_INTERCEPT_NCCL_BATCH_H
#define ICCL_INTERCEPT_NCCL_BATCH_H

#include "tools/intercept/nccl/call.h"
#include "tools/intercept/nccl/link.h"

enum iccl_nccl_part { ICCL_PART_GIVEN, ICCL_PART_OURS, ICCL_PART_LAST };

struct iccl_nccl_entry {
    struct iccl_nccl_call call;
    struct iccl_nccl_link *link;
    enum iccl_nccl_part part;
    bool captured; /* known only for ours */
};

/* Runs the last two parts, while NCCL has no group open. Returns NCCL's code. */
int iccl_nccl_batch_run(struct iccl_nccl_entry *entries, size_t count, const char *function);

/* Adds the last two parts to NCCL's open group instead. */
int iccl_nccl_batch_give(const struct iccl_nccl_entry *entries, size_t count, const char *function);

#endif
