#include "pmix/common.h"

#include <inttypes.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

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

/* The last byte of an exchanged blob says what precedes it. At the end, it keeps data aligned. */
enum { HOLDS_DATA, HOLDS_MESSAGE };

static void spread_failure(struct iccl_boot *boot, uint64_t timeout)
{
    char message[ICCL_MESSAGE_MAX], note[ICCL_NODE_MAX + ICCL_MESSAGE_MAX + 16];
    snprintf(message, sizeof message, "%s", iccl_error_message());
    size_t bytes = (size_t)snprintf(note, sizeof note, "on %s failed: %s", boot->node, message);
    note[bytes++] = HOLDS_MESSAGE;
    struct iccl_blob *all = NULL;
    boot->allgather(boot, (struct iccl_blob){note, bytes}, timeout, &all);
    free(all);
    iccl_error_record("%s", message);
}

static infinicclResult_t unwrap(struct iccl_blob *all, int size)
{
    for (int rank = 0; rank < size; rank++) {
        const char *data = all[rank].data;
        if (all[rank].bytes == 0)
            return iccl_fail(infinicclInvalidUsage, "rank %d is at another step of start-up", rank);
        size_t bytes = --all[rank].bytes;
        if (data[bytes] != HOLDS_DATA)
            return iccl_fail(infinicclRemoteError, "rank %d %.*s", rank, (int)bytes, data);
    }
    return infinicclSuccess;
}

infinicclResult_t iccl_boot_exchange(struct iccl_boot *boot, infinicclResult_t status,
                                     struct iccl_blob mine, uint64_t timeout,
                                     struct iccl_blob **all)
{
    if (all)
        *all = NULL;
    char *wrapped = NULL;
    if (status == infinicclSuccess)
        status = iccl_blob_check(mine, ICCL_BLOB_MAX);
    if (status == infinicclSuccess) {
        wrapped = malloc(mine.bytes + 1);
        status = wrapped ? infinicclSuccess : iccl_fail_memory();
    }
    if (status != infinicclSuccess) {
        spread_failure(boot, timeout);
        return status;
    }
    if (mine.bytes)
        memcpy(wrapped, mine.data, mine.bytes);
    wrapped[mine.bytes] = HOLDS_DATA;
    struct iccl_blob *blobs = NULL;
    status = boot->allgather(boot, (struct iccl_blob){wrapped, mine.bytes + 1}, timeout, &blobs);
    free(wrapped);
    if (status == infinicclSuccess)
        status = unwrap(blobs, boot->size);
    if (status == infinicclSuccess && all)
        *all = blobs;
    else
        free(blobs);
    return status;
}

const char *iccl_boot_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

void iccl_boot_node_name(char node[ICCL_NODE_MAX])
{
    const char *slurm = iccl_boot_variable("SLURMD_NODENAME");
    struct utsname host;
    uname(&host);
    snprintf(node, ICCL_NODE_MAX, "%s", slurm ? slurm : host.nodename);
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
