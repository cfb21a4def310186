/* What the ways to start have in common. */
#ifndef ICCL_BOOT_COMMON_H
#define ICCL_BOOT_COMMON_H

#include "common/util/clock.h"
#include "pmix/boot.h"

/* An exchange adds one byte to the caller's blob. */
#define ICCL_BLOB_LIMIT (ICCL_BLOB_MAX + 1)

/* After a time-out, how long a rank goes on asking which ranks are late. */
#define ICCL_BOOT_INQUIRY (2 * ICCL_SECOND)

#define ICCL_RANK_LIST_MAX 160

/* InvalidArgument if `blob` is longer than `limit`. */
infinicclResult_t iccl_blob_check(struct iccl_blob blob, size_t limit);

/* Lists the ranks for which `test` holds, as "rank 3" or "ranks 1, 4-7", and counts them. */
int iccl_ranks_list(int size, bool (*test)(const void *context, int rank), const void *context,
                    char text[ICCL_RANK_LIST_MAX]);

/* Records that the ranks in `list` did not come in time, and yields RemoteError. */
infinicclResult_t iccl_boot_fail_late(const char *list, uint64_t timeout);

/* NULL if the variable is unset or empty. */
const char *iccl_boot_variable(const char *name);

/* PMIx's name for the job. NULL if there is none, or it is left from another step of Slurm's. */
const char *iccl_boot_pmix_job(void);
/* Whether such a name, which may be NULL, is one that Slurm gives. */
bool iccl_boot_is_slurm_job(const char *name);

/* Whether a job of this size is not ours, but that of the mpiexec of MPICH that has started us. */
bool iccl_boot_is_outer(int size);

/* A job of one rank. */
infinicclResult_t iccl_boot_single(const char *method, struct iccl_boot **boot);

#endif
