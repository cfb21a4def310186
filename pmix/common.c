#include "pmix/common.h"

#include <inttypes.h>
#include <limits.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/settings/task.h"
#include "common/util/text.h"

static size_t aligned(size_t bytes)
{
    return iccl_round_up(bytes, alignof(max_align_t));
}

infinicclResult_t iccl_blobs_copy(const struct iccl_blob *blobs, int count, struct iccl_blob **all)
{
    size_t table = aligned((size_t)count * sizeof *blobs), total = table;
    for (int i = 0; i < count; i++)
        total += aligned(blobs[i].bytes);
    *all = malloc(iccl_max(total, 1));
    if (!*all)
        return iccl_fail_memory();
    char *next = (char *)*all + table;
    for (int i = 0; i < count; i++) {
        if (blobs[i].bytes)
            memcpy(next, blobs[i].data, blobs[i].bytes);
        (*all)[i] = (struct iccl_blob){next, blobs[i].bytes};
        next += aligned(blobs[i].bytes);
    }
    return infinicclSuccess;
}

infinicclResult_t iccl_blob_check(struct iccl_blob blob, size_t limit)
{
    if (blob.bytes > limit)
        return iccl_fail(infinicclInvalidArgument,
                         "%zu bytes of start-up data are more than the limit of %zu per rank",
                         blob.bytes, ICCL_BLOB_MAX);
    return infinicclSuccess;
}

const char *iccl_boot_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

#define SLURM_JOBS "slurm.pmix." /* how their names start */

bool iccl_boot_is_slurm_job(const char *name)
{
    return name && strncmp(name, SLURM_JOBS, strlen(SLURM_JOBS)) == 0;
}

const char *iccl_boot_pmix_job(void)
{
    const char *name = iccl_boot_variable("PMIX_NAMESPACE");
    const char *job = getenv("SLURM_JOB_ID"), *step = getenv("SLURM_STEP_ID");
    if (!job || !step || !iccl_boot_is_slurm_job(name))
        return name;
    char own[64];
    snprintf(own, sizeof own, SLURM_JOBS "%s.%s", job, step);
    const char *type = getenv("SLURM_MPI_TYPE");
    return strcmp(name, own) == 0 || (type && strncmp(type, "pmix", 4) == 0) ? name : NULL;
}

bool iccl_boot_is_outer(int size)
{
    int own, fd;
    struct stat status;
    bool is_connected =
        iccl_boot_variable("PMI_PORT") || (iccl_text_to_int(getenv("PMI_FD"), 0, INT_MAX, &fd) &&
                                           fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode));
    return is_connected && iccl_boot_variable("MPI_LOCALNRANKS") &&
           !iccl_boot_variable("TORCHELASTIC_RUN_ID") &&
           iccl_text_to_int(getenv("PMI_SIZE"), 1, ICCL_RANKS_MAX, &own) && own != size;
}

void iccl_boot_node_name(char node[ICCL_NODE_MAX])
{
    iccl_task_node_name(node, ICCL_NODE_MAX);
}

int iccl_ranks_list(int size, bool (*test)(const void *context, int rank), const void *context,
                    char text[ICCL_RANK_LIST_MAX])
{
    enum { RUNS_SHOWN = 7 };
    char runs[ICCL_RANK_LIST_MAX - sizeof "ranks "] = "";
    int count = 0, shown = 0, run = 0;
    for (int first = 0; first < size; first++) {
        if (!test(context, first))
            continue;
        int last = first;
        while (last + 1 < size && test(context, last + 1))
            last++;
        count += last - first + 1;
        if (run++ < RUNS_SHOWN) {
            iccl_text_append(runs, sizeof runs, "%s%d", shown ? ", " : "", first);
            if (last > first)
                iccl_text_append(runs, sizeof runs, "-%d", last);
            shown = count;
        }
        first = last;
    }
    if (count > shown)
        iccl_text_append(runs, sizeof runs, " and %d more", count - shown);
    snprintf(text, ICCL_RANK_LIST_MAX, "rank%s %s", count == 1 ? "" : "s", runs);
    return count;
}

infinicclResult_t iccl_boot_fail_late(const char *list, uint64_t timeout)
{
    bool whole = timeout % ICCL_SECOND == 0;
    return iccl_fail(infinicclRemoteError,
                     "%s did not arrive within %" PRIu64 " %s; check that every rank is running "
                     "and makes the same calls, or raise ICCL_TIMEOUT",
                     list, timeout / (whole ? ICCL_SECOND : ICCL_MILLISECOND), whole ? "s" : "ms");
}
