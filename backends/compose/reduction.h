/* One composed reduction, as a sequence of calls that only move bytes. */
#ifndef ICCL_COMPOSE_REDUCTION_H
#define ICCL_COMPOSE_REDUCTION_H

#include "backends/call.h"
#include "backends/team.h"
#include "devices/cpu/kernels/kernels.h"

struct iccl_reduction {
    const struct iccl_team *team;
    const struct iccl_kernel_set *kernels;
    size_t slot_bytes;
    char *slots; /* one for each rank's part of this rank's block */
    const void **sources;
    size_t *counts, *offsets;           /* of the block that each rank owns in this slice */
    size_t *slot_counts, *slot_offsets; /* of what arrives in the slots */
    size_t *send_counts;                /* `counts` without this rank's own */

    const struct iccl_call *call;
    bool whole; /* whoever needs the result reduces all of it */
    size_t length, slice, slices;
    bool exchanged; /* the latest step filled the slots */
    struct iccl_call step;
};

/* `reduction` is zeroed. Release it after a failure too. */
infinicclResult_t iccl_reduction_init(struct iccl_reduction *reduction,
                                      const struct iccl_team *team);
void iccl_reduction_release(struct iccl_reduction *reduction);

void iccl_reduction_begin(struct iccl_reduction *reduction, const struct iccl_call *call);

/* Once the previous step has ended: the next, or NULL when the result is complete. */
const struct iccl_call *iccl_reduction_next(struct iccl_reduction *reduction);

#endif
