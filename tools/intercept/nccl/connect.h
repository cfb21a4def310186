/* Runs roll calls in threads of ours, so that the time-out or an abort can end the wait for them.
 */
#ifndef ICCL_INTERCEPT_NCCL_CONNECT_H
#define ICCL_INTERCEPT_NCCL_CONNECT_H

#include "tools/intercept/nccl/link.h"

/*
 * Begins on a new link. Links of different devices connect side by side, as they may be ranks of
 * one communicator. One waits for `before`, the latest on its device, as NCCL would.
 */
void iccl_nccl_connect_begin(struct iccl_nccl_link *link, struct iccl_nccl_link *before);
/* Afterwards the link is routed, declined, failed or ended. */
void iccl_nccl_connect_wait(struct iccl_nccl_link *link);

#endif
