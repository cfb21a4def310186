/*
 * An allgather through PMIx: put, commit, fence and get. The process must be connected, and its
 * state is the process's, since PMIx may call back long after we stopped waiting.
 */
#ifndef ICCL_BOOT_MODEX_H
#define ICCL_BOOT_MODEX_H

#include <pmix.h>

#include "pmix/common.h"

/*
 * A round is these four, in turn. The fence waits up to `nap`, and gives InProgress meanwhile. What
 * another rank has fetched serves as well. The last leaves in each blob what was published.
 */
infinicclResult_t iccl_modex_publish(const pmix_proc_t *self, int size, struct iccl_blob mine);
infinicclResult_t iccl_modex_fence(uint64_t nap);
infinicclResult_t iccl_modex_fetch(struct iccl_blob **all);
void iccl_modex_unstamp(struct iccl_blob *all);

/* After the time-out: names the ranks that have not published, and yields RemoteError. */
infinicclResult_t iccl_modex_fail_late(uint64_t timeout);

#endif
