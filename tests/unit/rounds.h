/* Checked allgathers, for tests of every way to start. */
#ifndef ICCL_TESTS_ROUNDS_H
#define ICCL_TESTS_ROUNDS_H

#include <stdalign.h>
#include <stdlib.h>

#include "pmix/common.h"

/* Sizes differ by rank. Every sixth round, rank 1 sends the most that it may. */
static inline size_t round_bytes(int round, int rank)
{
    return round % 6 == 5 && rank == 1 ? ICCL_BLOB_MAX : (size_t)((round + rank) % 4 * 333);
}

static inline unsigned char round_byte(int round, int rank, size_t index)
{
    return (unsigned char)(index % 251 + (size_t)(7 * round + 31 * rank));
}

static inline bool round_is_right(int round, int size, const struct iccl_blob *all)
{
    for (int rank = 0; rank < size; rank++) {
        const unsigned char *data = all[rank].data;
        if (all[rank].bytes != round_bytes(round, rank) || (uintptr_t)data % alignof(max_align_t))
            return false;
        for (size_t i = 0; i < all[rank].bytes; i++)
            if (data[i] != round_byte(round, rank, i))
                return false;
    }
    return true;
}

/* Plain allgathers and exchanges in turn. Wrong data is InternalError. */
static inline infinicclResult_t run_rounds(struct iccl_boot *boot, int count, uint64_t timeout)
{
    for (int round = 0; round < count; round++) {
        size_t bytes = round_bytes(round, boot->rank);
        unsigned char *data = malloc(bytes + 1);
        if (!data)
            return iccl_fail_memory();
        for (size_t i = 0; i < bytes; i++)
            data[i] = round_byte(round, boot->rank, i);
        struct iccl_blob mine = {bytes ? data : NULL, bytes}, *all;
        infinicclResult_t result =
            round % 2 ? iccl_boot_exchange(boot, infinicclSuccess, mine, timeout, &all)
                      : boot->allgather(boot, mine, timeout, &all);
        free(data);
        ICCL_TRY(result);
        bool right = round_is_right(round, boot->size, all);
        free(all);
        if (!right)
            return iccl_fail(infinicclInternalError, "wrong data in round %d", round);
    }
    return infinicclSuccess;
}

#endif
