/* From the views of a job to one verdict: the gravest that any communicator gives. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "tools/status/losses.h"
#include "tools/status/status.h"

/* A wait counts from the first, and is stuck from the second if it is also unusually long. */
#define SLOW_MS 1000
#define STUCK_MS 5000

struct job_diagnosis {
    const struct survey *survey;
    const struct view *ranks; /* those of one communicator that are alive */
    size_t count;
    struct verdict verdict;
};

static bool is_starting(const struct view *view)
{
    return view->state == ICCL_RECORD_STARTING;
}

static bool is_job_start(const struct view *view)
{
    return is_starting(view) && view->communicator <= ICCL_RECORD_INIT_ALL;
}

static int compare_communicators(const struct view *a, const struct view *b)
{
    if (a->kind != b->kind || a->kind != VIEW_RANK)
        return a->kind - b->kind;
    if (a->communicator != b->communicator)
        return a->communicator < b->communicator ? -1 : 1;
    return is_job_start(a) ? (a->step > b->step) - (a->step < b->step) : 0;
}

static int compare_ranks(const void *left, const void *right)
{
    const struct view *a = left, *b = right;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

static int compare_views(const void *a, const void *b)
{
    const struct view *left = a, *right = b;
    int order = compare_communicators(a, b);
    if (!order && left->kind == VIEW_LOSS)
        return (left->loss.wall > right->loss.wall) - (left->loss.wall < right->loss.wall);
    return order ? order : compare_ranks(a, b);
}

size_t communicator_length(const struct views *views, const struct view *first)
{
    const struct view *end = first + 1;
    while (end < views->list + views->count && compare_communicators(first, end) == 0)
        end++;
    return end - first;
}

bool communicator_is_in_step(const struct view *first, size_t length, int step)
{
    for (size_t i = 0; first->kind == VIEW_RANK && i < length; i++)
        if (step < 0 || first[i].step == step)
            return true;
    return false;
}

static const struct view *member(const struct job_diagnosis *diagnosis, int rank)
{
    struct view key;
    key.rank = rank;
    return bsearch(&key, diagnosis->ranks, diagnosis->count, sizeof key, compare_ranks);
}

static ICCL_PRINTF(5) void conclude(struct job_diagnosis *diagnosis, enum verdict_kind kind,
                                    int rank, const char *node, const char *format, ...)
{
    struct verdict *verdict = &diagnosis->verdict;
    if (kind <= verdict->kind)
        return;
    *verdict = (struct verdict){.kind = kind, .rank = rank, .communicator = diagnosis->ranks};
    snprintf(verdict->node, sizeof verdict->node, "%s", node);
    if (rank >= 0)
        snprintf(verdict->text, sizeof verdict->text, "rank %d%s%s ", rank, *node ? " on " : "",
                 node);
    size_t used = strlen(verdict->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(verdict->text + used, sizeof verdict->text - used, format, arguments);
    va_end(arguments);
}

static int64_t delay(const struct view *view)
{
    if (view->waited < 0 || view->stopped)
        return 0;
    return view->waited > view->just_waited ? view->waited : view->just_waited;
}

static bool is_stuck(const struct view *view)
{
    return view->waited >= STUCK_MS && view->waited / 2 > view->longest_wait;
}

/* In any communicator: such a rank passes on a delay that began elsewhere. */
static bool process_waits(const struct job_diagnosis *diagnosis, const struct view *view)
{
    const struct views *views = &diagnosis->survey->views;
    for (const struct view *it = views->list; it < views->list + views->count; it++)
        if (it->kind == VIEW_RANK && it->pid == view->pid && it->waited >= SLOW_MS &&
            (it->in_call || is_starting(it)) && strcmp(it->node, view->node) == 0)
            return true;
    return false;
}

/* A stopped process of the task if it has one, else any. */
static const struct view *find_task(const struct job_diagnosis *diagnosis, int rank)
{
    const struct views *views = &diagnosis->survey->views;
    const struct view *found = NULL;
    for (const struct view *it = views->list; it < views->list + views->count; it++)
        if (it->kind == VIEW_TASK && it->step == diagnosis->ranks->step && it->rank == rank &&
            (!found || it->stopped))
            found = it;
    return found;
}

/* Slurm's tasks are the ranks unless a launcher such as torchrun stands between. */
static bool ranks_are_tasks(const struct job_diagnosis *diagnosis)
{
    const struct view *task = find_task(diagnosis, diagnosis->ranks->rank);
    for (size_t i = 0; i < diagnosis->count; i++)
        if (!find_task(diagnosis, diagnosis->ranks[i].rank))
            return false;
    return is_job_start(diagnosis->ranks) && task &&
           strcmp(task->node, diagnosis->ranks->node) == 0;
}

static void judge_missing(struct job_diagnosis *diagnosis, int rank, const char *evidence)
{
    const struct view *before = member(diagnosis, (rank ? rank : diagnosis->ranks->size) - 1);
    const char *node = before ? before->next_node : "";
    if (!diagnosis->survey->silent_nodes || views_have_node(&diagnosis->survey->views, node))
        conclude(diagnosis, DEAD, rank, node, "has died, or has destroyed its communicator; %s",
                 evidence);
    else
        conclude(diagnosis, UNREACHABLE, rank, node, "is on a node that does not answer; %s",
                 evidence);
}

static void judge_start(struct job_diagnosis *diagnosis, const struct view *waiter, int rank,
                        const char *waits)
{
    const char *call = waiter->communicator == ICCL_RECORD_INIT       ? "Init"
                       : waiter->communicator == ICCL_RECORD_INIT_ALL ? "CommInitAll"
                                                                      : "CommInitRank";
    bool known = ranks_are_tasks(diagnosis);
    const struct view *task = known ? find_task(diagnosis, rank) : NULL;
    if (task && task->stopped)
        conclude(diagnosis, STOPPED, rank, task->node, "is stopped before %s; %s", call, waits);
    else if (!task && (known || diagnosis->survey->silent_nodes))
        judge_missing(diagnosis, rank, waits);
    else
        conclude(diagnosis, is_stuck(waiter) ? NEVER_ENTERED : SLOW, rank, task ? task->node : "",
                 "has not entered %s; %s", call, waits);
}

/* Of a Send or Recv, only the oldest call in flight is known. */
static bool has_posted(const struct view *other, const struct view *waiter)
{
    enum iccl_kind kind = iccl_signature_kind(&waiter->awaited);
    if (iccl_kind_is_collective(kind))
        return !iccl_sequence_before(other->sequence, waiter->awaited.sequence);
    return iccl_signature_kind(&other->oldest) == (kind == ICCL_SEND ? ICCL_RECV : ICCL_SEND) &&
           iccl_signature_root(&other->oldest) == waiter->rank;
}

/* Whether `rank` is a reason for the wait. */
static bool judge_rank(struct job_diagnosis *diagnosis, const struct view *waiter, int rank,
                       const char *waits)
{
    const struct view *other = member(diagnosis, rank);
    enum iccl_kind kind = iccl_signature_kind(&waiter->awaited);
    if (!other) {
        if (is_starting(waiter))
            judge_start(diagnosis, waiter, rank, waits);
        else
            judge_missing(diagnosis, rank, waits);
        return true;
    }
    struct iccl_signature_text call = iccl_signature_name(&waiter->awaited);
    if (is_starting(waiter))
        return false;
    bool posted = has_posted(other, waiter);
    /* Such a rank need not have looked at its Send or Recv since it posted it. */
    if (other->callers_only && other->in_flight && !other->in_call && other->waited < 0 &&
        (posted || !iccl_kind_is_collective(kind)))
        snprintf(call.text, sizeof call.text,
                 "RequestWait, and without MPI_THREAD_MULTIPLE its requests stand still");
    else if (posted)
        return false;
    else if (!iccl_kind_is_collective(kind))
        snprintf(call.text, sizeof call.text, "the %s rank %d",
                 kind == ICCL_SEND ? "Recv from" : "Send to", waiter->rank);
    if (!process_waits(diagnosis, other))
        conclude(diagnosis, is_stuck(waiter) ? NEVER_ENTERED : SLOW, rank, other->node,
                 "has not entered %s; %s", call.text, waits);
    else if (is_stuck(waiter))
        conclude(
            diagnosis, DEADLOCKED, rank, other->node,
            "has not entered %s, as it waits in another call, and so do the ranks that it waits "
            "for; %s",
            call.text, waits);
    return true;
}

/*
 * A rank that only sends may rightly have left a call that defers, so a missing one is suspected
 * last. The root is needed first.
 */
static bool judge_deferring(struct job_diagnosis *diagnosis, const struct view *waiter,
                            const char *waits)
{
    const int root = iccl_signature_root(&waiter->awaited);
    bool explained = judge_rank(diagnosis, waiter, root, waits);
    for (size_t i = 0; !explained && i < diagnosis->count; i++)
        explained = judge_rank(diagnosis, waiter, diagnosis->ranks[i].rank, waits);
    return explained;
}

static void judge_wait(struct job_diagnosis *diagnosis, const struct view *waiter,
                       const char *waits)
{
    bool has_peer =
        !is_starting(waiter) && !iccl_kind_is_collective(iccl_signature_kind(&waiter->awaited));
    if (!is_starting(waiter) && !has_peer && iccl_signature_defers(&waiter->awaited) &&
        judge_deferring(diagnosis, waiter, waits))
        return;
    bool explained =
        has_peer && judge_rank(diagnosis, waiter, iccl_signature_root(&waiter->awaited), waits);
    for (int rank = 0; !has_peer && rank < waiter->size; rank++)
        explained |= judge_rank(diagnosis, waiter, rank, waits);
    if (!explained && is_stuck(waiter))
        conclude(diagnosis, UNREACHABLE, -1, "", "%s ranks have entered %s, but no data moves; %s",
                 has_peer ? "both" : "all",
                 has_peer              ? "a Send and its Recv"
                 : is_starting(waiter) ? "start-up"
                                       : iccl_signature_name(&waiter->awaited).text,
                 waits);
}

static bool holds_call(const struct view *view)
{
    return !is_starting(view) && view->waited >= 0 &&
           iccl_kind_is_collective(iccl_signature_kind(&view->awaited));
}

/* For backends that do not find a mismatch themselves. */
static void compare_calls(struct job_diagnosis *diagnosis, const struct view *waiter,
                          const struct view *other)
{
    for (int i = -1; holds_call(waiter) && i < other->call_count; i++) {
        const struct iccl_signature *call = i < 0 ? &other->oldest : &other->calls[i];
        if (!view_call_is_blank(call) && iccl_kind_is_collective(iccl_signature_kind(call)) &&
            call->sequence == waiter->awaited.sequence &&
            !iccl_signature_equal(call, &waiter->awaited))
            conclude(diagnosis, MISMATCHED, other->rank, other->node,
                     "called %s, but rank %d on %s called %s", iccl_signature_text(call).text,
                     waiter->rank, waiter->node, iccl_signature_text(&waiter->awaited).text);
    }
}

static void judge_failure(struct job_diagnosis *diagnosis, const struct view *view)
{
    char evidence[ICCL_RECORD_MESSAGE_MAX + 32];
    snprintf(evidence, sizeof evidence, "rank %d has failed: %s", view->rank, view->message);
    conclude(diagnosis, view->error == infinicclInvalidUsage ? MISMATCHED : FAILED, -1, "", "%s",
             view->error == infinicclInvalidUsage ? view->message : evidence);
    for (int rank = 0; rank < view->size && diagnosis->verdict.kind < DEAD; rank++)
        if (!member(diagnosis, rank))
            judge_missing(diagnosis, rank, evidence);
}

static void judge_communicator(struct job_diagnosis *diagnosis)
{
    const struct view *end = diagnosis->ranks + diagnosis->count, *longest = NULL, *judged = NULL;
    int waiters = 0;
    for (const struct view *it = diagnosis->ranks; it < end; it++) {
        waiters += delay(it) >= SLOW_MS;
        if (delay(it) >= SLOW_MS && (!longest || delay(it) > delay(longest)))
            longest = it;
    }
    char waits[64] = "no rank waits for it yet";
    if (longest)
        snprintf(waits, sizeof waits, "%d rank%s waited %lld s", waiters,
                 waiters == 1 ? " has" : "s have", (long long)(delay(longest) / 1000));
    for (const struct view *it = diagnosis->ranks; it < end; it++) {
        if (it->stopped)
            conclude(diagnosis, STOPPED, it->rank, it->node, "is stopped; %s", waits);
        if (it->state == ICCL_RECORD_FAILED)
            judge_failure(diagnosis, it);
        if (longest)
            compare_calls(diagnosis, longest, it);
        /* Ranks in one collective all wait for the same ones. */
        if (delay(it) >= SLOW_MS && (!judged || is_stuck(it) > is_stuck(judged) ||
                                     !iccl_signature_equal(&it->awaited, &judged->awaited))) {
            judged = it;
            judge_wait(diagnosis, it, waits);
        }
    }
}

struct verdict judge(struct survey *survey, int step)
{
    struct views *views = &survey->views;
    struct job_diagnosis diagnosis = {survey, .verdict = {.kind = HEALTHY, .rank = -1}};
    const struct view *any = NULL;
    qsort(views->list, views->count, sizeof *views->list, compare_views);
    for (size_t first = 0; first < views->count; first += diagnosis.count) {
        diagnosis.ranks = &views->list[first];
        diagnosis.count = communicator_length(views, diagnosis.ranks);
        if (communicator_is_in_step(diagnosis.ranks, diagnosis.count, step)) {
            any = diagnosis.ranks;
            if (!losses_cover(views, diagnosis.ranks, diagnosis.count))
                judge_communicator(&diagnosis);
        }
    }
    if (any && survey->silent_nodes > losses_count_silent_nodes(views) &&
        diagnosis.verdict.kind == HEALTHY)
        conclude(&diagnosis, UNREACHABLE, -1, "", "%d of %d nodes did not answer",
                 survey->silent_nodes, survey->nodes);
    if (diagnosis.verdict.kind == HEALTHY)
        diagnosis.verdict = (struct verdict){HEALTHY, -1, any, "", "no rank is kept waiting"};
    return diagnosis.verdict;
}
