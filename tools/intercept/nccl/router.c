#include "tools/intercept/nccl/router.h"

#include <stdlib.h>

#include "tools/intercept/nccl/batch.h"
#include "tools/intercept/nccl/errors.h"
#include "tools/intercept/nccl/policy.h"

/* NOLINTBEGIN(performance-no-int-to-ptr): arguments come as words */

/* NCCL's own group is open too, for all the calls that we do not see. */
static _Thread_local struct nccl_group {
    int depth, error;
    bool has_ours;
    struct iccl_nccl_entry *entries;
    size_t count, capacity;
    struct iccl_nccl_link *ending;
} group;

/* Takes over the link. */
static int add(struct iccl_nccl_entry entry)
{
    if (group.count == group.capacity) {
        const size_t capacity = 2 * group.capacity + 4;
        struct iccl_nccl_entry *entries = reallocarray(group.entries, capacity, sizeof *entries);
        if (!entries) {
            iccl_nccl_link_release(entry.link);
            return iccl_nccl_error_report(iccl_fail_memory(), entry.call.function->name);
        }
        group.entries = entries;
        group.capacity = capacity;
    }
    group.entries[group.count++] = entry;
    group.has_ours |= entry.part == ICCL_PART_OURS;
    /* At once, since the program may destroy an op, or reuse an array, when its call returns. */
    return entry.part == ICCL_PART_GIVEN ? iccl_nccl_forward(entry.call.function, entry.call.words)
                                         : infinicclSuccess;
}

static int transfer(const struct iccl_nccl_call *call)
{
    const char *name = call->function->name;
    struct iccl_nccl_entry entry = {.call = *call};
    infinicclResult_t failure = iccl_nccl_policy_check();
    if (failure)
        return iccl_nccl_error_report(failure, name);
    int result = iccl_nccl_link_get(call->comm, name, &entry.link);
    if (result)
        return result;
    /* A routed call that failed has freed its stream, so no later one may pass for sound. */
    if ((failure = iccl_nccl_link_check(entry.link))) {
        iccl_nccl_link_release(entry.link);
        return iccl_nccl_error_report(failure, name);
    }
    if (entry.link->state != ICCL_LINK_DECLINED && iccl_nccl_policy_takes(call, entry.link->rank))
        entry.part = ICCL_PART_OURS;
    else if (!iccl_kind_is_collective(call->kind))
        entry.part = ICCL_PART_LAST;
    /* It may be gone by the time that NCCL gets the call after all. */
    if (entry.part == ICCL_PART_OURS && call->config_word)
        entry.call.words[call->config_word] = 0;
    if (group.depth)
        return add(entry);
    result = entry.part == ICCL_PART_OURS ? iccl_nccl_batch_run(&entry, 1, name)
                                          : iccl_nccl_forward(call->function, call->words);
    iccl_nccl_link_release(entry.link);
    return result;
}

int iccl_nccl_route_transfer(const struct iccl_nccl_call *call)
{
    const int result = transfer(call);
    if (group.depth && !group.error && result != infinicclInProgress)
        group.error = result;
    return result;
}

int iccl_nccl_route_GroupStart(const iccl_word words[ICCL_NCCL_MOST_WORDS])
{
    const int result = iccl_nccl_forward(&iccl_nccl.GroupStart, words);
    group.depth += !result;
    return result;
}

static int end_group(const struct iccl_nccl_function *function, const iccl_word *words, bool runs)
{
    if (!group.depth || --group.depth)
        return iccl_nccl_forward(function, words);
    struct nccl_group ended = group;
    group = (struct nccl_group){0};
    runs &= ended.has_ours;
    if (!ended.error && !runs)
        ended.error = iccl_nccl_batch_give(ended.entries, ended.count, function->name);
    int result = iccl_nccl_forward(function, words);
    if (!result || result == infinicclInProgress)
        result = ended.error ? ended.error
                 : runs      ? iccl_nccl_batch_run(ended.entries, ended.count, function->name)
                             : result;
    for (size_t i = 0; i < ended.count; i++)
        iccl_nccl_link_release(ended.entries[i].link);
    free(ended.entries);
    for (struct iccl_nccl_link *link = ended.ending, *next; link; link = next) {
        next = link->next_ending;
        iccl_nccl_link_finish_end(link);
    }
    return result;
}

int iccl_nccl_route_GroupEnd(const iccl_word words[ICCL_NCCL_MOST_WORDS])
{
    return end_group(&iccl_nccl.GroupEnd, words, true);
}

int iccl_nccl_route_GroupSimulateEnd(const iccl_word words[ICCL_NCCL_MOST_WORDS])
{
    return end_group(&iccl_nccl.GroupSimulateEnd, words, false);
}

int iccl_nccl_route_CommGetAsyncError(const iccl_word words[ICCL_NCCL_MOST_WORDS])
{
    struct iccl_nccl_link *link = words[1] ? iccl_nccl_link_find((void *)words[0]) : NULL;
    if (!link)
        return iccl_nccl_forward(&iccl_nccl.CommGetAsyncError, words);
    const int result = iccl_nccl_link_ask(link, (int *)words[1]);
    iccl_nccl_link_release(link);
    return result;
}

/* `link` may be NULL. In a group, the device may be busy until its other communicators end too. */
static int end_link(struct iccl_nccl_link *link, const struct iccl_nccl_function *function,
                    const iccl_word *words)
{
    if (link)
        iccl_nccl_link_begin_end(link, function != &iccl_nccl.CommDestroy);
    const int result = iccl_nccl_forward(function, words);
    if (link && group.depth) {
        link->next_ending = group.ending;
        group.ending = link;
    } else if (link) {
        iccl_nccl_link_finish_end(link);
    }
    return result;
}

int iccl_nccl_route_CommDestroy(const iccl_word words[ICCL_NCCL_MOST_WORDS])
{
    struct iccl_nccl_link *link = iccl_nccl_link_find((void *)words[0]);
    const infinicclResult_t failure = link ? iccl_nccl_link_check(link) : infinicclSuccess;
    if (!failure)
        return end_link(link, &iccl_nccl.CommDestroy, words);
    /* NCCL would wait for a roll call that has timed out. */
    const int result = iccl_nccl_error_report(failure, iccl_nccl.CommDestroy.name);
    end_link(link, link->state == ICCL_LINK_FAILED ? &iccl_nccl.CommAbort : &iccl_nccl.CommDestroy,
             words);
    return result;
}

int iccl_nccl_route_CommAbort(const iccl_word words[ICCL_NCCL_MOST_WORDS])
{
    return end_link(iccl_nccl_link_find((void *)words[0]), &iccl_nccl.CommAbort, words);
}

int iccl_nccl_route_CommRevoke(const iccl_word words[ICCL_NCCL_MOST_WORDS])
{
    const bool stops = iccl_nccl.CommRevoke.address && (int)words[1] == 0;
    return end_link(stops ? iccl_nccl_link_find((void *)words[0]) : NULL, &iccl_nccl.CommRevoke,
                    words);
}

int iccl_nccl_route_CommShrink(const iccl_word words[ICCL_NCCL_MOST_WORDS])
{
    const bool stops = iccl_nccl.CommShrink.address && words[5] & ICCL_NCCL_SHRINK_ABORT;
    return end_link(stops ? iccl_nccl_link_find((void *)words[0]) : NULL, &iccl_nccl.CommShrink,
                    words);
}
/* NOLINTEND(performance-no-int-to-ptr) */
