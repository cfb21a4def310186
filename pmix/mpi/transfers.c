#include "pmix/mpi/transfers.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/clock.h"

/*
 * Fits MPI's counts, and lets a long message show progress. The last piece is always shorter, so
 * that messages of different lengths differ in a piece.
 */
#define PIECE (16 * ICCL_MIB)
#define GRACE (100 * ICCL_MILLISECOND)

static infinicclResult_t make_room(struct iccl_transfers *transfers)
{
    if (transfers->first > transfers->capacity / 2) {
        transfers->count -= transfers->first;
        memmove(transfers->items, transfers->items + transfers->first,
                transfers->count * sizeof *transfers->items);
        transfers->first = 0;
        return infinicclSuccess;
    }
    size_t capacity = 2 * transfers->capacity + 16;
    struct iccl_mpi_transfer *items = reallocarray(transfers->items, capacity, sizeof *items);
    if (!items)
        return iccl_fail_memory();
    transfers->items = items;
    transfers->capacity = capacity;
    return infinicclSuccess;
}

static infinicclResult_t post(struct iccl_transfers *transfers, bool receives, char *data,
                              size_t bytes, int peer, int tag)
{
    const struct iccl_mpi_module *mpi = transfers->mpi;
    for (size_t offset = 0; offset <= bytes; offset += PIECE) {
        if (ICCL_UNLIKELY(transfers->count == transfers->capacity))
            ICCL_TRY(make_room(transfers));
        struct iccl_mpi_transfer *item = &transfers->items[transfers->count];
        int length = (int)iccl_min(bytes - offset, PIECE);
        *item = (struct iccl_mpi_transfer){.peer = peer, .bytes = length, .receives = receives};
        ICCL_TRY(iccl_mpi_check(
            receives
                ? mpi->receive(transfers->comm, data + offset, length, peer, tag, &item->request)
                : mpi->send(transfers->comm, data + offset, length, peer, tag, &item->request)));
        transfers->count++;
    }
    return infinicclSuccess;
}

infinicclResult_t iccl_transfers_send(struct iccl_transfers *transfers, const void *data,
                                      size_t bytes, int peer, int tag)
{
    return post(transfers, false, (char *)data, bytes, peer, tag);
}

infinicclResult_t iccl_transfers_send_copy(struct iccl_transfers *transfers, const void *data,
                                           size_t bytes, int peer, int tag)
{
    char *copy = malloc(bytes + 1);
    if (!copy)
        return iccl_fail_memory();
    infinicclResult_t result = post(transfers, false, memcpy(copy, data, bytes), bytes, peer, tag);
    if (result == infinicclSuccess)
        transfers->items[transfers->count - 1].copy = copy;
    else
        free(copy);
    return result;
}

infinicclResult_t iccl_transfers_receive(struct iccl_transfers *transfers, void *data, size_t bytes,
                                         int peer, int tag)
{
    return post(transfers, true, data, bytes, peer, tag);
}

/* Returns MPI's error. */
static int test(const struct iccl_mpi_module *mpi, struct iccl_mpi_transfer *item, int *received)
{
    if (item->done)
        return 0;
    int error = mpi->test(&item->request, &item->done, item->receives ? received : NULL);
    if (item->done && item->copy)
        free(item->copy);
    return error;
}

static infinicclResult_t check(const struct iccl_mpi_module *mpi, struct iccl_mpi_transfer *item)
{
    int received = item->bytes;
    ICCL_TRY(iccl_mpi_check(test(mpi, item, &received)));
    if (ICCL_UNLIKELY(received != item->bytes))
        return iccl_fail(infinicclInvalidUsage,
                         "rank %d sent %s bytes than the Recv expects; give both the same count "
                         "and type",
                         item->peer, received < 0 ? "more" : "fewer");
    return infinicclSuccess;
}

/* Testing one request advances them all. */
infinicclResult_t iccl_transfers_poll(struct iccl_transfers *transfers, bool *moved)
{
    for (; transfers->first < transfers->count; transfers->first++) {
        struct iccl_mpi_transfer *item = &transfers->items[transfers->first];
        ICCL_TRY(check(transfers->mpi, item));
        if (!item->done)
            return infinicclInProgress;
        *moved = true;
    }
    transfers->first = transfers->count = 0;
    return infinicclSuccess;
}

infinicclResult_t iccl_transfers_awaited(struct iccl_transfers *transfers, bool *awaited)
{
    for (size_t i = transfers->first; i < transfers->count; i++) {
        ICCL_TRY(check(transfers->mpi, &transfers->items[i]));
        awaited[transfers->items[i].peer] |= !transfers->items[i].done;
    }
    return infinicclSuccess;
}

void iccl_transfers_drop(struct iccl_transfers *transfers)
{
    const struct iccl_mpi_module *mpi = transfers->mpi;
    size_t count = transfers->count && mpi->state() == ICCL_MPI_RUNNING ? transfers->count : 0;
    for (size_t i = transfers->first; i < count; i++)
        if (transfers->items[i].receives && !transfers->items[i].done)
            mpi->cancel(&transfers->items[i].request);
    uint64_t deadline = iccl_deadline(GRACE);
    for (size_t i = transfers->first; i < count; i++) {
        struct iccl_mpi_transfer *item = &transfers->items[i];
        int received;
        while (test(mpi, item, &received) == 0 && !item->done && iccl_now() < deadline)
            sched_yield();
        if (!item->done && !item->receives)
            mpi->forget(&item->request);
    }
    free(transfers->items);
    *transfers = (struct iccl_transfers){.mpi = mpi, .comm = transfers->comm};
}
