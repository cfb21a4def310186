/* An allgather that spreads one rank's failure to all, on any bootstrap. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pmix/common.h"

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
        const bool is_brief = status == infinicclRemoteError && boot->timeout_after_loss;
        spread_failure(boot, is_brief ? boot->timeout_after_loss : timeout);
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
