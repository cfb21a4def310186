#include "lib/in_flight.h"

static bool is_collective(const struct iccl_call *call)
{
    return call && iccl_kind_is_collective(call->kind);
}

/* The oldest collective says more than a Recv that was posted ahead of its time. */
static const struct iccl_call *more_telling(const struct iccl_call *older,
                                            const struct iccl_call *newer)
{
    return !older || (is_collective(newer) && !is_collective(older)) ? newer : older;
}

void iccl_in_flight_record_stall(const struct iccl_comm *comm, uint64_t now)
{
    const struct iccl_call *oldest = NULL, *awaited = NULL;
    bool polled = false;
    uint32_t unawaited = 0;
    for (const struct iccl_posting *posting = comm->postings; posting; posting = posting->next) {
        const struct iccl_call *first = NULL;
        for (int i = 0; i < posting->count; i++)
            if (!posting->calls[i].ended)
                first = more_telling(first, &posting->calls[i]);
        oldest = more_telling(oldest, first);
        if (posting->request->awaited)
            awaited = more_telling(awaited, first);
        else
            unawaited += posting->count;
        /* Programs poll a Recv that may never be answered, but every collective must end. */
        polled |= is_collective(first) && now < posting->request->polled_until;
    }
    /* Collectives end in order, so whoever waits for one waits for the oldest. */
    if (is_collective(awaited) || (!awaited && polled))
        awaited = oldest;
    struct iccl_record *record = comm->backend->record;
    iccl_record_unawaited(record, unawaited);
    iccl_record_stall(record, oldest ? &oldest->signature : NULL,
                      awaited ? &awaited->signature : NULL, now);
}
