/*
 * How the ranks of a link agree, through the program's own communicator, whether they route, and
 * make ours if they do. It takes the place of a collective in that communicator's order.
 */
#ifndef ICCL_INTERCEPT_NCCL_ROLL_CALL_H
#define ICCL_INTERCEPT_NCCL_ROLL_CALL_H

#include "tools/intercept/nccl/link.h"

/*
 * Collective, and for a thread of ours, as it selects the device and may never return. `*ours`
 * stays NULL, on all ranks, if NCCL is to keep the calls.
 */
infinicclResult_t iccl_nccl_call_the_roll(struct iccl_nccl_link *link, infinicclComm_t *ours);

#endif
