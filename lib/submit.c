#include "lib/submit.h"

#include <stdlib.h>

#include "backends/shape.h"
#include "common/util/text.h"
#include "common/util/types.h"
#include "lib/group.h"
#include "lib/handles.h"
#include "lib/loop.h"
#include "lib/post.h"
#include "lib/profile.h"
#include "lib/progress.h"
#include "lib/report.h"

static char placeholder;

static infinicclResult_t check_bitwise(const struct iccl_call *call)
{
    if (!iccl_op_is_bitwise(call->op))
        return iccl_fail(infinicclInvalidArgument, "%d is not an infinicclRedOp_t", call->op);
    if (iccl_type_is_float(call->type))
        return iccl_fail(infinicclInvalidArgument, "%s takes only integer types, and %s is not one",
                         iccl_op_name(call->op), iccl_type_name(call->type));
    return infinicclSuccess;
}

static inline infinicclResult_t check_enumerations(const struct iccl_call *call, int size)
{
    if (ICCL_UNLIKELY(!iccl_type_is_valid(call->type)))
        return iccl_fail(infinicclInvalidArgument, "%d is not an infinicclDataType_t", call->type);
    if (ICCL_UNLIKELY((unsigned)call->op >= infinicclNumOps))
        ICCL_TRY(check_bitwise(call));
    if (ICCL_UNLIKELY((unsigned)call->root >= (unsigned)size))
        return iccl_fail(infinicclInvalidArgument, "the %s is %d, but the ranks are 0 to %d",
                         iccl_kind_is_collective(call->kind) ? "root" : "peer", call->root,
                         size - 1);
    return infinicclSuccess;
}

static inline bool fits(size_t count, size_t factor)
{
    ptrdiff_t bytes;
    return !__builtin_mul_overflow(count, factor, &bytes);
}

static inline infinicclResult_t settle_buffers(struct iccl_call *call, bool sends, bool receives)
{
    if (ICCL_UNLIKELY((sends && !call->send) || (receives && !call->recv)))
        return iccl_fail(infinicclInvalidArgument, "the %s buffer is NULL, but this rank needs one",
                         sends && !call->send ? "send" : "receive");
    if (!sends)
        call->send = &placeholder;
    if (!receives)
        call->recv = &placeholder;
    return infinicclSuccess;
}

static inline infinicclResult_t prepare(struct iccl_call *call, int rank, int size)
{
    ICCL_TRY(check_enumerations(call, size));
    bool is_root = rank == call->root;
    bool all = iccl_shape_has_split(call->kind);
    if (ICCL_UNLIKELY(!fits(call->count, iccl_type_size(call->type) * (all ? size : 1))))
        return iccl_fail(infinicclInvalidArgument,
                         "a count of %zu is more than memory can hold; is it negative?",
                         call->count);
    call->signature = (struct iccl_signature){
        0, iccl_signature_what(call->kind, false, call->type, call->op, call->root), call->count};
    return settle_buffers(call, call->count && iccl_shape_extent(call->kind, ICCL_INPUT, is_root),
                          call->count && iccl_shape_extent(call->kind, ICCL_OUTPUT, is_root));
}

/* Copies the user's arrays into `storage`, with an offset for each block. */
static infinicclResult_t adopt_blocks(struct iccl_blocks *blocks, size_t *storage, int size,
                                      size_t element, size_t *largest)
{
    if (!blocks->counts)
        return iccl_fail(infinicclInvalidArgument, "the counts are NULL; every rank passes them");
    size_t *counts = storage, *offsets = storage + size, end = 0;
    *largest = 0;
    for (int i = 0; i < size; i++) {
        counts[i] = blocks->counts[i];
        size_t start = blocks->offsets && counts[i] ? blocks->offsets[i] : end;
        if (__builtin_add_overflow(start, counts[i], &end) || !fits(end, element))
            return iccl_fail(infinicclInvalidArgument,
                             "the block of rank %d (%zu elements at %zu) lies beyond any memory", i,
                             counts[i], start);
        offsets[i] = counts[i] ? start : 0;
        *largest = iccl_max(*largest, counts[i]);
    }
    *blocks = (struct iccl_blocks){counts, offsets};
    return infinicclSuccess;
}

static infinicclResult_t prepare_all_to_all(struct iccl_call *call, int rank, int size,
                                            size_t *storage)
{
    size_t element = iccl_type_size(call->type), sends, receives;
    ICCL_TRY(adopt_blocks(&call->send_blocks, storage, size, element, &sends));
    ICCL_TRY(adopt_blocks(&call->recv_blocks, storage + 2 * size, size, element, &receives));
    if (call->send_blocks.counts[rank] != call->recv_blocks.counts[rank])
        return iccl_fail(infinicclInvalidArgument,
                         "this rank sends itself %zu elements, but expects %zu from itself",
                         call->send_blocks.counts[rank], call->recv_blocks.counts[rank]);
    return settle_buffers(call, sends, receives);
}

static infinicclResult_t prepare_varying(struct iccl_call *call, int rank, int size,
                                         size_t *storage)
{
    ICCL_TRY(check_enumerations(call, size));
    call->signature = (struct iccl_signature){
        0, iccl_signature_what(call->kind, true, call->type, call->op, call->root), 0};
    if (call->kind == ICCL_ALL_TO_ALL)
        return prepare_all_to_all(call, rank, size, storage);

    bool scatters = iccl_shape_is_split(call->kind, ICCL_INPUT);
    bool has_all = rank == call->root || !iccl_kind_has_root(call->kind);
    struct iccl_blocks *blocks = scatters ? &call->send_blocks : &call->recv_blocks;
    if (!has_all)
        blocks->offsets = NULL;
    ICCL_TRY(adopt_blocks(blocks, storage, size, iccl_type_size(call->type), &call->count));
    call->signature.count = iccl_hash(ICCL_HASH_SEED, blocks->counts, size * sizeof(size_t));
    bool uses_all = has_all && call->count, uses_own = blocks->counts[rank];
    return settle_buffers(call, scatters ? uses_all : uses_own, scatters ? uses_own : uses_all);
}

static inline infinicclResult_t run_untraced(struct iccl_comm *comm, struct iccl_call *call)
{
    return iccl_comm_start(comm, call, 1) ? infinicclSuccess : iccl_loop_finish(comm, call);
}

/* A call that outlasts this function takes over `*storage`. */
static infinicclResult_t run_with_devices(struct iccl_comm *comm, struct iccl_call *call,
                                          size_t **storage)
{
    struct iccl_batch batch = {.count = 1, .comms = &comm, .calls = call, .ends = (int[]){1}};
    ICCL_TRY(iccl_batch_admit(&batch, false));
    if (!batch.needs_host && batch.on_device && !comm->postings && !iccl_tracing() &&
        comm->backend->error == infinicclSuccess)
        return iccl_post_launch(&batch);
    if (!batch.hold) {
        struct iccl_request request;
        struct iccl_posting posting;
        iccl_request_init(&request, &posting);
        return iccl_post_and_wait(&batch, &request);
    }
    void **kept;
    struct iccl_request *request = iccl_request_make(1, &batch.calls, &kept);
    if (!request) {
        iccl_hold_cancel(batch.hold);
        return iccl_fail_memory();
    }
    *batch.calls = *call;
    *kept = *storage;
    *storage = NULL;
    return iccl_post_on_stream(&batch, request);
}

static inline infinicclResult_t run(struct iccl_comm *comm, struct iccl_call *call,
                                    size_t **storage)
{
    if (ICCL_UNLIKELY(comm->with_devices))
        return run_with_devices(comm, call, storage);
    if (!iccl_tracing())
        return run_untraced(comm, call);
    iccl_profile_calls(comm, call, 1);
    infinicclResult_t result = run_untraced(comm, call);
    iccl_trace_call_end(result);
    return result;
}

infinicclResult_t iccl_call_run(struct iccl_comm *comm, struct iccl_call *call)
{
    ICCL_TRY(prepare(call, comm->team.rank, comm->team.size));
    return run(comm, call, &(size_t *){NULL});
}

static infinicclResult_t submit_varying(infinicclComm_t handle, struct iccl_comm *comm,
                                        struct iccl_call *call)
{
    size_t *storage = malloc(4 * sizeof *storage * comm->team.size);
    if (!storage)
        return iccl_fail_memory();
    infinicclResult_t result = prepare_varying(call, comm->team.rank, comm->team.size, storage);
    if (result == infinicclSuccess && iccl_group_is_open())
        return iccl_group_add_call(handle, call, storage);
    if (result == infinicclSuccess)
        result = run(comm, call, &storage);
    free(storage);
    return result;
}

static bool has_recv(const struct iccl_comm *comm)
{
    for (const struct iccl_posting *posting = comm->postings; posting; posting = posting->next)
        for (int i = 0; i < posting->count; i++)
            if (posting->calls[i].kind == ICCL_RECV)
                return true;
    return false;
}

static inline infinicclResult_t submit(infinicclComm_t handle, struct iccl_comm *comm,
                                       struct iccl_call *call)
{
    ICCL_TRY(prepare(call, comm->team.rank, comm->team.size));
    if (ICCL_UNLIKELY(iccl_group_is_open()))
        return iccl_group_add_call(handle, call, NULL);
    if (ICCL_UNLIKELY(call->kind == ICCL_SEND && call->root == comm->team.rank &&
                      call->count * iccl_type_size(call->type) > ICCL_EAGER_BYTES &&
                      !has_recv(comm)))
        return iccl_fail(
            infinicclInvalidArgument,
            "a Send of more than 4 KiB to the same rank would wait for ever; put it in "
            "a group with its Recv");
    return run(comm, call, &(size_t *){NULL});
}

infinicclResult_t iccl_submit(const char *function, infinicclComm_t handle, struct iccl_call *call,
                              bool varies)
{
    struct iccl_comm *comm;
    ICCL_TRY(iccl_report(iccl_comm_enter(handle, &comm), function, -1));
    infinicclResult_t result =
        varies ? submit_varying(handle, comm, call) : submit(handle, comm, call);
    iccl_report_in(result, function, &comm->team);
    const bool holds = ICCL_UNLIKELY(comm->with_devices) && comm->in_background;
    iccl_handle_leave(handle);
    if (holds)
        iccl_progress_wake();
    return result;
}
