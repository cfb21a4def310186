#include "tools/intercept/nccl/batch.h"

#include "devices/device.h"
#include "tools/intercept/nccl/connect.h"
#include "tools/intercept/nccl/errors.h"
#include "tools/intercept/nccl/policy.h"

#define FOR_EACH_OURS(it)                                                         \
    for (struct iccl_nccl_entry * (it) = entries; (it) < entries + count; (it)++) \
        if ((it)->part == ICCL_PART_OURS)

static infinicclResult_t find_captures(struct iccl_nccl_entry *entries, size_t count)
{
    ICCL_TRY(iccl_nccl_check_runtime());
    FOR_EACH_OURS (it) {
        int state = 0;
        it->captured = (uintptr_t)it->call.stream > ICCL_STREAM_LEGACY &&
                       !iccl_runtime.StreamIsCapturing(it->call.stream, &state) && state;
    }
    return infinicclSuccess;
}

/* Not during a capture, which the threads that NCCL starts for our communicator would ruin. */
static infinicclResult_t connect_all(struct iccl_nccl_entry *entries, size_t count)
{
    FOR_EACH_OURS (it) {
        if (it->captured || it->link->state != ICCL_LINK_NEW)
            continue;
        struct iccl_nccl_link *before = NULL;
        /* A link that is named again is still as early as its first call. */
        for (const struct iccl_nccl_entry *other = entries; other < it; other++)
            if (other->link->device == it->link->device &&
                other->link->state == ICCL_LINK_CONNECTING &&
                (!before || other->link->turn > before->turn))
                before = other->link;
        it->link->turn = (size_t)(it - entries);
        iccl_nccl_connect_begin(it->link, before);
    }
    FOR_EACH_OURS (it)
        iccl_nccl_connect_wait(it->link);
    FOR_EACH_OURS (it) {
        if (it->link->state == ICCL_LINK_DECLINED)
            it->part = ICCL_PART_LAST;
        else if (it->link->state != ICCL_LINK_ROUTED)
            ICCL_TRY(iccl_nccl_link_check(it->link));
    }
    return infinicclSuccess;
}

/* The thread's message says why we cannot run this captured call. */
static infinicclResult_t leave_to_nccl(struct iccl_nccl_entry *entry)
{
    if (iccl_nccl_policy_forbids_nccl(&entry->call))
        return iccl_fail(infinicclInvalidUsage,
                         "NCCL would not reduce in rank order, as --iccl-deterministic asks, and "
                         "libinfiniccl cannot take this %s: %s",
                         entry->call.function->name, iccl_error_message());
    iccl_nccl_policy_tell(ICCL_NCCL_CAPTURED, entry->link->rank,
                          "some calls in graphs, which NCCL runs: %s", iccl_error_message());
    entry->part = ICCL_PART_LAST;
    return infinicclSuccess;
}

/* NCCL takes pinned host memory too, and follows the stream then as well. */
static infinicclResult_t follow_stream(const struct iccl_nccl_entry *entry)
{
    const struct iccl_nccl_call *call = &entry->call;
    const bool is_root = call->root == entry->link->rank;
    const bool sends = is_root || (call->kind != ICCL_BROADCAST && call->kind != ICCL_SCATTER);
    const bool receives = is_root || (call->kind != ICCL_REDUCE && call->kind != ICCL_GATHER);
    return iccl_nccl_error_of_ours(iccl_ours.iccl_foreign_follow_stream(
        entry->link->ours, sends ? call->send : NULL, receives ? call->recv : NULL, call->stream));
}

static infinicclResult_t submit(struct iccl_nccl_entry *entries, size_t count, bool captured)
{
    /* A call on its own has a shorter path. */
    if (count == 1)
        return iccl_nccl_error_of_ours(iccl_nccl_call_run(&entries->call, entries->link->ours));
    infinicclResult_t result = infinicclSuccess;
    iccl_ours.infinicclGroupStart();
    FOR_EACH_OURS (it)
        if (it->captured == captured && result == infinicclSuccess)
            result = iccl_nccl_error_of_ours(iccl_nccl_call_run(&it->call, it->link->ours));
    const infinicclResult_t ended = iccl_ours.infinicclGroupEnd();
    return result ? result : iccl_nccl_error_of_ours(ended);
}

/* Those of our calls that a graph captures, or the others. A refusal is no error of the program's.
 */
static infinicclResult_t run_ours(struct iccl_nccl_entry *entries, size_t count, bool captured)
{
    bool any = false;
    FOR_EACH_OURS (it) {
        if (it->captured != captured)
            continue;
        if (it->link->state == ICCL_LINK_NEW) {
            iccl_error_record("a communicator's first routed call cannot be captured; make one "
                              "outside the graph before");
            ICCL_TRY(leave_to_nccl(it));
        } else {
            ICCL_TRY(follow_stream(it));
            any = true;
        }
    }
    if (!any)
        return infinicclSuccess;
    iccl_ours.iccl_foreign_mute(true);
    const infinicclResult_t result = submit(entries, count, captured);
    iccl_ours.iccl_foreign_mute(false);
    if (result == infinicclSuccess)
        iccl_nccl_policy_note_routed();
    if (!captured || result != infinicclInvalidUsage)
        return result;
    FOR_EACH_OURS (it) {
        if (it->captured) {
            ICCL_TRY(iccl_nccl_link_check(it->link));
            ICCL_TRY(leave_to_nccl(it));
        }
    }
    return infinicclSuccess;
}

static infinicclResult_t run_all_ours(struct iccl_nccl_entry *entries, size_t count)
{
    ICCL_TRY(find_captures(entries, count));
    /* Earlier calls come first on the stream. */
    for (size_t i = 0; i < count; i++)
        if (!i || entries[i].link != entries[i - 1].link)
            ICCL_TRY(iccl_nccl_link_await_launch(entries[i].link));
    ICCL_TRY(connect_all(entries, count));
    ICCL_TRY(run_ours(entries, count, false));
    return run_ours(entries, count, true);
}

static int give(const struct iccl_nccl_entry *entries, size_t count, enum iccl_nccl_part first,
                const char *function)
{
    for (const struct iccl_nccl_entry *it = entries; it < entries + count; it++) {
        const infinicclResult_t result =
            it->part >= first ? iccl_nccl_link_forward(it->link, it->call.function, it->call.words)
                              : infinicclSuccess;
        if (result && result != infinicclInProgress)
            return iccl_nccl_error_report(result, function);
    }
    return infinicclSuccess;
}

int iccl_nccl_batch_give(const struct iccl_nccl_entry *entries, size_t count, const char *function)
{
    return give(entries, count, ICCL_PART_OURS, function);
}

int iccl_nccl_batch_run(struct iccl_nccl_entry *entries, size_t count, const char *function)
{
    const infinicclResult_t result = run_all_ours(entries, count);
    if (result)
        return iccl_nccl_error_report(result, function);
    bool has_rest = false;
    for (size_t i = 0; i < count; i++)
        has_rest |= entries[i].part == ICCL_PART_LAST;
    if (!has_rest)
        return infinicclSuccess;
    ICCL_NCCL(GroupStart, 0);
    const int given = give(entries, count, ICCL_PART_LAST, function);
    const int ended = ICCL_NCCL(GroupEnd, 0);
    return given ? given : ended;
}
