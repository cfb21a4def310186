/*
 * The rendezvous of the launcher variables, as a standby for PMIx. A rank that cannot use PMIx goes
 * there at once. The others wait in PMIx, and look now and then whether anyone has gone there.
 */
#ifndef ICCL_BOOT_ENVIRONMENT_H
#define ICCL_BOOT_ENVIRONMENT_H

#include "pmix/common.h"

struct iccl_standby;

/* NULL unless the variables have a secret, and describe the same rank and size as `job`. */
struct iccl_standby *iccl_standby_open(const struct iccl_settings *settings,
                                       const struct iccl_boot *job);

/* Call often. It does nothing in a start that is quick, and waits for a moment at most. */
bool iccl_standby_is_needed(struct iccl_standby *standby);

/* Blocks until all ranks have come. */
infinicclResult_t iccl_standby_join(struct iccl_standby *standby, uint64_t timeout,
                                    struct iccl_boot **boot);

/* Takes NULL too. */
void iccl_standby_close(struct iccl_standby *standby);

#endif
