/* How a batch's calls follow their streams. */
#include <string.h>

#include "backends/device_guard.h"
#include "backends/shape.h"
#include "common/util/types.h"
#include "lib/batch.h"
#include "lib/loop.h"
#include "lib/progress.h"

/* Of pinned memory, for one batch's calls that are staged whole. */
#define WHOLE_BYTES (64 * ICCL_MIB)

#define FOR_EACH_CALL(call, batch, index)                                             \
    for (struct iccl_call * (call) = (batch)->calls + iccl_batch_first(batch, index); \
         (call) < (batch)->calls + (batch)->ends[index]; (call)++)

/* The bytes of a buffer from its first block to the end of its last. */
struct extent {
    const char *start, *end;
};

static struct extent extent_of(const struct iccl_team *team, const struct iccl_call *call,
                               enum iccl_call_side side)
{
    const int blocks = iccl_shape_blocks(team, call, side);
    size_t start = 0, end = call->count * blocks;
    for (int block = 0; iccl_call_varies(call) && block < blocks; block++) {
        const struct iccl_range range = iccl_shape_block(team, call, side, block);
        end = block ? end : 0;
        if (range.count) {
            start = end ? iccl_min(start, range.offset) : range.offset;
            end = iccl_max(end, range.offset + range.count);
        }
    }
    const char *buffer = iccl_shape_buffer(call, side);
    return (struct extent){buffer + start * iccl_type_size(call->type),
                           buffer + end * iccl_type_size(call->type)};
}

static bool follows_stream(const struct iccl_call *call)
{
    return iccl_call_is_on_device(call) || call->kind == ICCL_BARRIER;
}

static enum iccl_path path_of(const struct iccl_comm *comm, const struct iccl_call *call)
{
    const struct iccl_backend *backend = comm->backend;
    return backend->ops->path ? backend->ops->path(backend, call) : ICCL_PATH_STAGED;
}

/* What is known of the whole batch. */
struct admission {
    const struct iccl_batch *batch;
    int index;           /* of the communicator at hand */
    bool on_host;        /* a call has to end before it returns */
    bool captured, runs; /* a graph records one of its streams; and does not */
    int paths[ICCL_PATH_UNKNOWN + 1];
    size_t bytes, unsliced_bytes; /* that are staged; and of those that are so whole in any case */
    const struct iccl_call *staged; /* the first that needs the host, and whether others differ */
    int staged_comm;
    bool several_streams, several_lanes;
    enum iccl_ordering ordering;
    bool has_events;
};

static infinicclResult_t locate(void *argument)
{
    struct admission *admission = argument;
    const struct iccl_team *team = &admission->batch->comms[admission->index]->team;
    const struct iccl_device *device = team->device;
    FOR_EACH_CALL (call, admission->batch, admission->index) {
        for (enum iccl_call_side side = 0; side < ICCL_SIDES && !call->internal; side++) {
            const struct extent extent = extent_of(team, call, side);
            if (extent.start == extent.end)
                continue;
            call->on_device[side] = side && call->on_device[ICCL_INPUT] && call->send == call->recv;
            call->on_device[side] =
                call->on_device[side] || device->ops->owns(device, extent.start);
            admission->on_host |= !call->on_device[side];
        }
        admission->on_host |= call->internal || call->kind == ICCL_BARRIER;
        if (follows_stream(call)) {
            call->captured = iccl_device_captures(device, call->stream);
            *(call->captured ? &admission->captured : &admission->runs) = true;
        }
    }
    return infinicclSuccess;
}

static const char *why_not_in_graph(const struct admission *admission, const struct iccl_comm *comm,
                                    const struct iccl_call *call)
{
    const enum iccl_path path = path_of(comm, call);
    const bool staged = path != ICCL_PATH_LIBRARY && path != ICCL_PATH_UNKNOWN;
    if (call->kind == ICCL_BARRIER)
        return "it waits on the host; use an AllReduce of one element";
    if ((uintptr_t)call->stream <= ICCL_STREAM_LEGACY)
        return "it is on the default stream, which would wait for a stream that is being captured";
    if (staged && !iccl_kind_is_collective(call->kind))
        return "it goes through host memory, as all do but those of over 4 KiB within one vendor's "
               "library; make it outside the graph";
    if (staged)
        return "it goes through host memory, as only a vendor's backend can avoid, and only for "
               "its own reductions or, with our kernels, deterministic ones; make it outside the "
               "graph";
    if (admission->on_host || admission->runs)
        return "its group has host memory, or a stream that is not being captured; part them";
    if (call->kind == ICCL_ALL_TO_ALL && call->send == call->recv)
        return "it is in place; pass separate buffers";
    return NULL;
}

static infinicclResult_t check_capture(const struct admission *admission)
{
    const struct iccl_batch *batch = admission->batch;
    for (int i = 0; i < batch->count; i++) {
        FOR_EACH_CALL (call, batch, i) {
            const char *why =
                call->captured ? why_not_in_graph(admission, batch->comms[i], call) : NULL;
            if (!why)
                continue;
            const struct iccl_signature_text name = iccl_signature_name(&call->signature);
            return iccl_fail(infinicclInvalidUsage, "a graph cannot capture this %.*s: %s",
                             (int)strcspn(name.text, " "), name.text, why);
        }
    }
    return infinicclSuccess;
}

/* A failure is the backend's, so the calls will end with it. */
static bool paths_are_known(void *argument)
{
    const struct admission *admission = argument;
    const struct iccl_batch *batch = admission->batch;
    bool known = true;
    for (int i = 0; i < batch->count; i++) {
        struct iccl_comm *comm = batch->comms[i];
        bool waits = false;
        FOR_EACH_CALL (call, batch, i)
            waits |= path_of(comm, call) == ICCL_PATH_UNKNOWN;
        if (waits && comm->team.aborted)
            iccl_comm_abort(comm);
        known &= !waits ||
                 iccl_backend_prepare(comm->backend, admission->captured) != infinicclInProgress;
    }
    return known;
}

static void count_staged(struct admission *admission, const struct iccl_call *call,
                         enum iccl_path path)
{
    const struct iccl_comm *comm = admission->batch->comms[admission->index];
    size_t bytes = 0;
    for (enum iccl_call_side side = 0; side < ICCL_SIDES; side++) {
        const struct extent extent = extent_of(&comm->team, call, side);
        bytes += (size_t)(extent.end - extent.start);
    }
    admission->bytes += bytes;
    if (call->kind == ICCL_ALL_TO_ALL && (iccl_call_varies(call) || path != ICCL_PATH_STAGED))
        admission->unsliced_bytes += bytes;
    /* Such a call would launch from the progress thread. */
    admission->on_host |= !comm->may_hold_streams || (path != ICCL_PATH_STAGED && !bytes);
    /* The host's part of a pairwise call would come before the bridge's earlier calls. */
    admission->several_lanes |= !iccl_kind_is_collective(call->kind) ||
                                (path == ICCL_PATH_BRIDGED && iccl_shape_is_pairwise(call->kind));
    if (!iccl_call_is_on_device(call))
        return;
    admission->on_host |= iccl_device_pool_load(comm->pool)->beside_stream;
    if (!admission->staged) {
        admission->staged = call;
        admission->staged_comm = admission->index;
    }
    admission->several_lanes |= admission->staged_comm != admission->index;
    admission->several_streams |=
        call->stream != admission->staged->stream ||
        comm->device_index != admission->batch->comms[admission->staged_comm]->device_index;
}

static void count_paths(struct admission *admission)
{
    const struct iccl_batch *batch = admission->batch;
    for (admission->index = 0; admission->index < batch->count; admission->index++) {
        bool bridged = false;
        FOR_EACH_CALL (call, batch, admission->index) {
            call->follows_bridge = bridged;
            const enum iccl_path path = path_of(batch->comms[admission->index], call);
            bridged |= path == ICCL_PATH_CODED || path == ICCL_PATH_BRIDGED_LATER;
            admission->paths[path]++;
            if (path != ICCL_PATH_LIBRARY && path != ICCL_PATH_UNKNOWN)
                count_staged(admission, call, path);
        }
    }
}

/* A communicator's collectives run one after the other, so one may read another's result. */
static bool are_independent(const struct iccl_batch *batch, int index)
{
    const struct iccl_team *team = &batch->comms[index]->team;
    FOR_EACH_CALL (call, batch, index) {
        const struct extent output = extent_of(team, call, ICCL_OUTPUT);
        for (const struct iccl_call *later = call + 1;
             iccl_kind_is_collective(call->kind) && later < batch->calls + batch->ends[index];
             later++) {
            const struct extent input = extent_of(team, later, ICCL_INPUT);
            if (iccl_kind_is_collective(later->kind) && input.start < output.end &&
                output.start < input.end)
                return false;
        }
    }
    return true;
}

/*
 * A stream runs its work in one order, while a peer may take a group's calls in any. So unless they
 * have an order anyway, the stream must deliver all their input before it waits for one.
 */
static enum iccl_ordering choose_ordering(const struct admission *admission, bool request)
{
    const struct iccl_batch *batch = admission->batch;
    const int *paths = admission->paths, calls = batch->ends[batch->count - 1];
    if (admission->on_host || !admission->staged || paths[ICCL_PATH_BRIDGED_LATER] ||
        paths[ICCL_PATH_UNKNOWN] || admission->unsliced_bytes > WHOLE_BYTES)
        return ICCL_BESIDE_STREAM;
    /* Even a request's: a library needs its launches in the program's order, on all communicators.
     */
    if (paths[ICCL_PATH_CODED] + paths[ICCL_PATH_LIBRARY] == calls && batch->count == 1 &&
        !admission->several_streams)
        return ICCL_ON_STREAM;
    if (request || paths[ICCL_PATH_CODED])
        return ICCL_BESIDE_STREAM;
    if (calls == 1 ||
        ((paths[ICCL_PATH_STAGED] == calls || paths[ICCL_PATH_BRIDGED] == calls) &&
         batch->count == 1 && !admission->several_lanes && !admission->several_streams))
        return ICCL_ON_STREAM;
    bool independent = !paths[ICCL_PATH_BRIDGED] && admission->bytes <= WHOLE_BYTES;
    for (int i = 0; i < batch->count && independent; i++)
        independent = are_independent(batch, i);
    return independent ? ICCL_ON_STREAM_WHOLE : ICCL_BESIDE_STREAM;
}

static infinicclResult_t record_events(void *argument)
{
    const struct admission *admission = argument;
    const struct iccl_comm *comm = admission->batch->comms[admission->index];
    const struct iccl_device *device = comm->team.device;
    FOR_EACH_CALL (call, admission->batch, admission->index) {
        if (call->posted)
            ICCL_TRY(device->ops->event_record(device, call->posted->handle, call->stream));
    }
    return infinicclSuccess;
}

static infinicclResult_t on_each_device(struct admission *admission,
                                        infinicclResult_t (*work)(void *))
{
    for (admission->index = 0; admission->index < admission->batch->count; admission->index++) {
        const struct iccl_comm *comm = admission->batch->comms[admission->index];
        if (comm->pool)
            ICCL_TRY(iccl_device_guard(&comm->team, work, admission));
    }
    return infinicclSuccess;
}

static infinicclResult_t locate_all(void *admission)
{
    return on_each_device(admission, locate);
}

static infinicclResult_t record_all_events(void *admission)
{
    return on_each_device(admission, record_events);
}

static infinicclResult_t set_ordering(void *argument)
{
    struct admission *admission = argument;
    const struct iccl_comm *comm = admission->batch->comms[admission->index];
    FOR_EACH_CALL (call, admission->batch, admission->index) {
        call->async |= admission->ordering != ICCL_BESIDE_STREAM;
        if (!follows_stream(call) || path_of(comm, call) == ICCL_PATH_LIBRARY)
            continue;
        call->ordering = admission->ordering;
        struct iccl_device_load *load = iccl_device_pool_load(comm->pool);
        if (iccl_call_is_on_device(call))
            ++*(call->load =
                    call->ordering == ICCL_BESIDE_STREAM ? &load->beside_stream : &load->on_stream);
        admission->has_events |= call->ordering == ICCL_BESIDE_STREAM;
        if (call->ordering == ICCL_BESIDE_STREAM)
            ICCL_TRY(iccl_lease_take(comm->pool, ICCL_LEASE_EVENT, 0, &call->posted));
    }
    return infinicclSuccess;
}

infinicclResult_t iccl_batch_admit(struct iccl_batch *batch, bool request)
{
    struct admission admission = {.batch = batch};
    ICCL_TRY(iccl_batch_run_outside(batch, locate_all, &admission));
    if (ICCL_UNLIKELY(admission.captured))
        ICCL_TRY(check_capture(&admission));
    batch->on_device = !admission.on_host;
    const struct admission located = admission;
    count_paths(&admission);
    if (ICCL_UNLIKELY(admission.paths[ICCL_PATH_UNKNOWN])) {
        iccl_loop_until(batch->comms, batch->count, paths_are_known, &admission);
        admission = located;
        if (admission.captured)
            ICCL_TRY(check_capture(&admission));
        count_paths(&admission);
    }
    batch->needs_host = admission.paths[ICCL_PATH_LIBRARY] < batch->ends[batch->count - 1];
    if (!batch->needs_host)
        return infinicclSuccess;
    const enum iccl_ordering ordering = choose_ordering(&admission, request);
    if (ordering != ICCL_BESIDE_STREAM && iccl_progress_start() == infinicclSuccess)
        batch->hold = iccl_hold_make(batch->comms, batch->count, admission.staged_comm,
                                     admission.staged->stream, admission.several_streams);
    /* Its copies could block the progress thread in the runtime, behind a Free that awaits those.
     */
    if (request && admission.staged && !batch->hold)
        iccl_holds_await_own(batch->comms, batch->count);
    admission.ordering = batch->hold ? ordering : ICCL_BESIDE_STREAM;
    const infinicclResult_t result = on_each_device(&admission, set_ordering);
    if (result != infinicclSuccess)
        iccl_batch_fail(batch, result);
    else if (admission.has_events)
        iccl_batch_step_outside(batch, record_all_events, &admission);
    return infinicclSuccess;
}
