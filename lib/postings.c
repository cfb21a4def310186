/* Every call that does not end at once ends here, which is also where time-outs are kept. */
#include "lib/postings.h"

#include "lib/in_flight.h"
#include "lib/profile_requests.h"

#define FIRST_INSPECTION (200 * ICCL_MICROSECOND)
#define LONGEST_INSPECTION_GAP (20 * ICCL_MILLISECOND)

void iccl_comm_attach(struct iccl_comm *comm, struct iccl_request *request, struct iccl_call *calls,
                      int count)
{
    struct iccl_posting *posting = &request->postings[request->posting_count++];
    *posting = (struct iccl_posting){request, NULL, comm->handle, comm, calls, count, 0};
    request->users++;
    request->callers_only |= comm->team.callers_only;
    *(comm->postings ? &comm->latest->next : &comm->postings) = posting;
    comm->latest = posting;
    struct iccl_record *record = comm->backend->record;
    if (ICCL_UNLIKELY(!request->awaited) && record) {
        record->callers_only = comm->team.callers_only;
        iccl_record_unawaited(record, record->unawaited + count);
    }
}

static bool has_ended(struct iccl_posting *posting)
{
    while (posting->ended < posting->count && posting->calls[posting->ended].ended)
        posting->ended++;
    return posting->ended == posting->count;
}

static void fail_request(struct iccl_comm *comm, struct iccl_request *request)
{
    iccl_request_fail(request, comm->backend->error, comm->backend->message);
    if (comm->team.aborted) {
        request->aborted = true;
    } else if (request->holder) {
        comm->failed_holder = request->holder;
        iccl_handle_mark(comm->handle, ICCL_HANDLE_HOLD_FAILED, true);
    }
}

static void end_postings(struct iccl_comm *comm, struct iccl_request **due)
{
    const struct iccl_backend *backend = comm->backend;
    const infinicclResult_t error = backend->error;
    uint32_t unawaited = 0;
    comm->latest = NULL;
    for (struct iccl_posting **link = &comm->postings, *posting; (posting = *link);) {
        struct iccl_request *request = posting->request;
        if (ICCL_UNLIKELY(error != infinicclSuccess)) {
            fail_request(comm, request);
        } else if (has_ended(posting)) {
            iccl_record_end(backend->record, posting->count);
        } else {
            unawaited += request->awaited ? 0 : posting->count;
            comm->latest = posting;
            link = &posting->next;
            continue;
        }
        iccl_comm_release_calls(comm, posting->calls, posting->count);
        if (link == &comm->postings)
            comm->pending_since = 0;
        *link = posting->next;
        if (ICCL_UNLIKELY(request->trace_number))
            iccl_profile_part_end(request);
        /* Unless this was its last user, the request may be freed from here on. */
        if (--request->users == 0) {
            request->next = *due;
            *due = request;
        }
    }
    iccl_record_unawaited(backend->record, unawaited);
    if (ICCL_UNLIKELY(comm->in_background) && !comm->postings) {
        comm->in_background = false;
        iccl_handle_mark(comm->handle, ICCL_HANDLE_IN_BACKGROUND, false);
    }
}

static void note_stall(struct iccl_comm *comm, uint64_t now)
{
    struct iccl_backend *backend = comm->backend;
    /* Threads take turns here, and each has read the clock beforehand. */
    now = iccl_max(now, iccl_max(comm->inspected_at, comm->stalled_at));
    if (!comm->pending_since)
        comm->pending_since = comm->inspected_at = now;
    if (!comm->stalled_at) {
        comm->stalled_at = now;
        comm->next_inspection =
            iccl_min(now + FIRST_INSPECTION, comm->inspected_at + LONGEST_INSPECTION_GAP);
        comm->timer = iccl_timer_start(comm->team.settings.timeout);
    }
    if (now < comm->next_inspection)
        return;
    const uint64_t stalled = now - comm->stalled_at;
    comm->inspected_at = now;
    comm->next_inspection =
        now + iccl_min(iccl_max(4 * stalled, FIRST_INSPECTION), LONGEST_INSPECTION_GAP);
    struct iccl_stall stall = {comm->stalled_at, now, iccl_timer_expired(&comm->timer),
                               comm->pending_since};
    if (iccl_backend_inspect(backend, &stall) == infinicclSuccess && stalled >= FIRST_INSPECTION)
        iccl_in_flight_record_stall(comm, now);
}

bool iccl_comm_poll(struct iccl_comm *comm, uint64_t now, struct iccl_request **due)
{
    struct iccl_backend *backend = comm->backend;
    /* Calls that ended as they began, beside others that run, are no news to the backend. */
    bool moved = comm->postings && backend->error == infinicclSuccess && has_ended(comm->latest);
    if (iccl_backend_poll(backend, &moved) == infinicclInProgress) {
        if (ICCL_UNLIKELY(atomic_load_explicit(&comm->team.aborted, memory_order_relaxed)))
            iccl_comm_abort(comm);
        else if (!moved && now)
            note_stall(comm, now);
    }
    if (!moved && backend->running)
        return false;
    if (ICCL_UNLIKELY(comm->stalled_at)) {
        comm->stalled_at = 0;
        iccl_record_resume(backend->record);
    }
    moved = comm->postings;
    end_postings(comm, due);
    return moved;
}

void iccl_comm_abort(struct iccl_comm *comm)
{
    iccl_backend_fail(comm->backend,
                      iccl_fail(infinicclRemoteError, ICCL_RANK_FORMAT " aborted the communicator",
                                ICCL_RANK(&comm->team, comm->team.rank)));
}
