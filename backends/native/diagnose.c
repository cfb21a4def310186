/* Why a call makes no progress: a failure elsewhere, a different call, or a rank that is not there.
 */
#include "backends/native/diagnose.h"

#include "common/util/clock.h"
#include "common/util/text.h"

/*
 * Ranks that we do not wait for are watched from then on. Beyond our node that takes connections,
 * so in a larger job one rank answers for each node, and in a still larger one none is asked.
 */
#define WATCH_AFTER ICCL_SECOND
#define WATCHED_NODES_MAX 256
#define GRACE_TIME (200 * ICCL_MILLISECOND)
/* With --iccl-survive=yes: that, and when a rank that may have no connection is first asked. */
#define SHORT_GRACE_TIME (20 * ICCL_MILLISECOND)
#define EARLY_ASK (100 * ICCL_MILLISECOND)
/* At the time-out: when a waiter counts as stopped. */
#define STOPPED_AFTER (500 * ICCL_MILLISECOND)

static const struct iccl_team *team_of(const struct iccl_native *native)
{
    return native->backend.team;
}

static const struct iccl_call *stalled_call(const struct iccl_native *native)
{
    return native->collective.pending ? native->collective.plan.call : native->backend.running;
}

const char *iccl_native_gone(const struct iccl_native *native, int rank)
{
    int local = iccl_native_local_index(native, rank);
    return local < 0 ? iccl_net_gone(native->net, rank) : iccl_node_gone(&native->node, local);
}

static infinicclResult_t check_path(const struct iccl_native *native, int rank, bool at_last)
{
    return iccl_native_local_index(native, rank) < 0
               ? iccl_net_check_path(native->net, rank, at_last)
               : infinicclSuccess;
}

bool iccl_native_sight(const struct iccl_native *native, int rank, uint64_t since,
                       struct iccl_status_report *report)
{
    int local = iccl_native_local_index(native, rank);
    if (local >= 0) {
        *report = iccl_rank_status_read(&native->node.heads[local]->status, iccl_now());
        return true;
    }
    const struct iccl_status_report *answer = iccl_net_answer(native->net, rank, since);
    if (answer)
        *report = *answer;
    return answer;
}

static infinicclResult_t compare_calls(const struct iccl_native *native, int rank, uint64_t since)
{
    const struct iccl_signature *mine = &stalled_call(native)->signature;
    struct iccl_status_report theirs;
    if (native->collective.pending && iccl_native_sight(native, rank, since, &theirs) &&
        theirs.call.sequence == mine->sequence && !iccl_signature_equal(&theirs.call, mine))
        return iccl_fail_mismatch(team_of(native), mine, rank, &theirs.call);
    return infinicclSuccess;
}

/* For how long `rank` has been the suspect. A suspicion from before `since` starts anew. */
static uint64_t suspect(struct iccl_suspicion *suspicion, int rank, uint64_t since, uint64_t now)
{
    if (suspicion->at < since || suspicion->rank != rank)
        *suspicion = (struct iccl_suspicion){now, rank};
    return now - suspicion->at;
}

/* Whether a rank has been gone long enough for its last messages to have arrived. */
static bool stays_gone(struct iccl_native *native, int rank, const struct iccl_stall *stall)
{
    return suspect(&native->gone, rank, stall->pending_since, stall->now) >=
           (team_of(native)->settings.survive ? SHORT_GRACE_TIME : GRACE_TIME);
}

infinicclResult_t iccl_native_fail_gone(const struct iccl_native *native,
                                        const struct iccl_signature *signature, int rank,
                                        const char *fate)
{
    return iccl_fail(infinicclRemoteError,
                     ICCL_RANK_FORMAT " %s, while " ICCL_RANK_FORMAT
                                      " waits for it in %s; see that rank's own output",
                     ICCL_RANK(team_of(native), rank), fate,
                     ICCL_RANK(team_of(native), native->layout.rank),
                     iccl_signature_name(signature).text);
}

static infinicclResult_t fail_overtaken(const struct iccl_native *native, int rank,
                                        const struct iccl_signature *theirs)
{
    return iccl_fail(infinicclInvalidUsage,
                     "the calls do not match: " ICCL_RANK_FORMAT " called %s, but " ICCL_RANK_FORMAT
                     " has gone on to %s without its part in that; --iccl-mismatch=wait shows what "
                     "it called",
                     ICCL_RANK(team_of(native), native->layout.rank),
                     iccl_signature_text(&stalled_call(native)->signature).text,
                     ICCL_RANK(team_of(native), rank), iccl_signature_name(theirs).text);
}

/*
 * Whether all that a rank sent before it was seen in a later call is here by now. UCX's data may
 * trail an answer on TCP, and beside a vendor's library a rank enters calls out of turn.
 */
static bool status_follows_data(const struct iccl_native *native, int rank)
{
    return !iccl_team_has_devices(team_of(native)) &&
           (iccl_native_local_index(native, rank) >= 0 || native->net->only_tcp);
}

/* A rank that took the call for one in which it only sends may have gone on, unheard. */
static infinicclResult_t check_not_overtaken(struct iccl_native *native,
                                             const struct iccl_stall *stall)
{
    int ranks[ICCL_BLOCKERS_MAX];
    const int count = iccl_engine_blockers(&native->collective, ranks, 0, ICCL_BLOCKERS_MAX);
    for (int i = 0; i < count; i++) {
        struct iccl_status_report theirs;
        if (!iccl_native_sight(native, ranks[i], stall->since, &theirs) ||
            !iccl_sequence_before(stalled_call(native)->signature.sequence, theirs.call.sequence))
            continue;
        return suspect(&native->ahead, ranks[i], stall->since, stall->now) >= WATCH_AFTER &&
                       status_follows_data(native, ranks[i])
                   ? fail_overtaken(native, ranks[i], &theirs.call)
                   : infinicclSuccess;
    }
    return infinicclSuccess;
}

static bool one_is_late(const struct iccl_native *native, const int *ranks, int count,
                        uint64_t since)
{
    struct iccl_status_report theirs;
    for (int i = 0; i < count; i++)
        if (iccl_native_sight(native, ranks[i], since, &theirs) &&
            iccl_sequence_before(theirs.call.sequence, stalled_call(native)->signature.sequence))
            return true;
    return false;
}

static bool is_watched(const struct iccl_native *native, int rank)
{
    const struct iccl_layout *layout = &native->layout;
    return iccl_native_local_index(native, rank) >= 0 || layout->size <= ICCL_WATCHED_RANKS_MAX ||
           (layout->nodes <= WATCHED_NODES_MAX &&
            rank == iccl_layout_agent(layout, iccl_layout_node(layout, layout->node_of[rank]),
                                      layout->rank));
}

/*
 * The rank that would notice a death or a mismatch may be computing. Unless it defers, no
 * collective ends before all have entered it, so while one has not, no rank can have left in good
 * order.
 */
static infinicclResult_t watch_the_rest(struct iccl_native *native, const int *blockers, int count,
                                        const struct iccl_stall *stall)
{
    if (!native->collective.pending || native->schedule.defers ||
        stall->now - stall->pending_since < WATCH_AFTER ||
        !one_is_late(native, blockers, count, stall->pending_since))
        return infinicclSuccess;
    for (int rank = 0; rank < native->layout.size; rank++) {
        if (!is_watched(native, rank))
            continue;
        if (iccl_native_local_index(native, rank) < 0)
            iccl_net_ask(native->net, rank, stall->now - 2 * WATCH_AFTER);
        ICCL_TRY(compare_calls(native, rank, stall->pending_since));
        int lost = rank;
        const char *fate = iccl_native_gone(native, rank);
        struct iccl_status_report theirs;
        if (!fate && iccl_native_sight(native, rank, stall->pending_since, &theirs) &&
            theirs.lost >= 0) {
            lost = theirs.lost;
            fate = "has left or died";
        }
        if (fate)
            return stays_gone(native, lost, stall) &&
                           one_is_late(native, blockers, count, native->gone.at)
                       ? iccl_native_fail_gone(native, &stalled_call(native)->signature, lost, fate)
                       : infinicclSuccess;
    }
    return infinicclSuccess;
}

static infinicclResult_t check_alive(struct iccl_native *native, const int *blockers, int count,
                                     const struct iccl_stall *stall)
{
    /* Most stalls are over before it is worth a system call for each rank. */
    for (int i = 0; i < count && stall->now - stall->pending_since > 10 * ICCL_MILLISECOND; i++) {
        ICCL_TRY(check_path(native, blockers[i], false));
        const char *fate = iccl_native_gone(native, blockers[i]);
        if (fate)
            return stays_gone(native, blockers[i], stall)
                       ? iccl_native_fail_gone(native, &stalled_call(native)->signature,
                                               blockers[i], fate)
                       : infinicclSuccess;
    }
    return watch_the_rest(native, blockers, count, stall);
}

bool iccl_native_await_report(const struct iccl_native *native, int rank, uint64_t since,
                              uint64_t deadline, struct iccl_status_report *report)
{
    while (!iccl_native_sight(native, rank, since, report)) {
        if (iccl_now() >= deadline || iccl_native_gone(native, rank) || native->node.alarm->error)
            return false;
        iccl_net_ask(native->net, rank, iccl_max(since, iccl_now() - ICCL_ASK_INTERVAL));
        iccl_net_progress(native->net);
        iccl_native_unlock(native);
        iccl_sleep(200 * ICCL_MICROSECOND);
        iccl_native_lock(native);
    }
    return true;
}

/* Follows the ranks that wait for each other from `*rank` on, and says what the last one does. */
static void trace(const struct iccl_native *native, int *rank, char *verdict, size_t room)
{
    const struct iccl_signature *mine = &stalled_call(native)->signature;
    for (int hop = 0; hop < native->layout.size; hop++) {
        struct iccl_status_report report;
        const uint64_t now = iccl_now();
        bool seen = iccl_native_await_report(native, *rank, now, now + ICCL_TRACE_TIME, &report);
        const char *fate = iccl_native_gone(native, *rank);
        if (fate || !seen || check_path(native, *rank, true) != infinicclSuccess) {
            iccl_text_append(verdict, room, "%s", fate ? fate : ICCL_SILENT);
            return;
        }
        bool waits = report.stall_age < STOPPED_AFTER;
        if (native->collective.pending &&
            iccl_sequence_before(report.call.sequence, mine->sequence) &&
            (!waits || report.blocker == native->layout.rank)) {
            iccl_text_append(verdict, room, "has not entered it%s",
                             waits ? ", and waits for this rank in another call" : "");
            return;
        }
        if (!waits) {
            iccl_text_append(verdict, room, "%s",
                             !native->collective.pending ? "is not in the matching call"
                             : report.call.sequence == mine->sequence
                                 ? "has entered it, but is stopped"
                                 : "has gone on to a later call without its part in this one");
            return;
        }
        if (report.blocker == native->layout.rank)
            break;
        *rank = report.blocker;
    }
    iccl_text_append(verdict, room, "is waiting too, so the ranks wait for each other in a circle");
}

infinicclResult_t iccl_native_fail_late(const struct iccl_native *native,
                                        const struct iccl_signature *signature, int rank,
                                        const char *verdict)
{
    const struct iccl_team *team = team_of(native);
    const infinicclResult_t result = check_path(native, rank, true);
    if (result != infinicclSuccess)
        return iccl_fail(result, "%s timed out: %s", iccl_signature_name(signature).text,
                         iccl_error_message());
    return iccl_fail_timeout(team, signature, ICCL_RANK_FORMAT " %s", ICCL_RANK(team, rank),
                             verdict);
}

static infinicclResult_t time_out(const struct iccl_native *native, int rank)
{
    char verdict[ICCL_MESSAGE_MAX / 2] = "";
    trace(native, &rank, verdict, sizeof verdict);
    ICCL_TRY(iccl_alarm_check(native->node.alarm));
    ICCL_TRY(compare_calls(native, rank, 0));
    return iccl_native_fail_late(native, &stalled_call(native)->signature, rank, verdict);
}

static infinicclResult_t diagnose(struct iccl_native *native, const struct iccl_stall *stall)
{
    int blockers[ICCL_BLOCKERS_MAX], count = iccl_native_blockers(native, blockers);
    if (!count)
        return stall->expired ? iccl_fail(infinicclInternalError, "a call waits for no rank")
                              : infinicclSuccess;
    native->node.own->status.blocker = blockers[0];
    native->node.own->status.stalled_at = stall->now;

    const uint64_t first_ask = team_of(native)->settings.survive ? EARLY_ASK : ICCL_ASK_INTERVAL;
    for (int i = 0; i < count; i++) {
        if (iccl_native_local_index(native, blockers[i]) < 0 &&
            stall->now - stall->pending_since >= first_ask)
            iccl_net_ask(native->net, blockers[i], stall->now - ICCL_ASK_INTERVAL);
        ICCL_TRY(compare_calls(native, blockers[i], stall->pending_since));
    }
    ICCL_TRY(check_alive(native, blockers, count, stall));
    if (team_of(native)->settings.mismatch == ICCL_MISMATCH_DEFER)
        ICCL_TRY(check_not_overtaken(native, stall));
    return stall->expired ? time_out(native, blockers[0]) : infinicclSuccess;
}

infinicclResult_t iccl_native_inspect(struct iccl_backend *backend, const struct iccl_stall *stall)
{
    struct iccl_native *native = (struct iccl_native *)backend;
    ICCL_TRY(iccl_alarm_check(native->node.alarm));
    if (!stall)
        return infinicclSuccess;
    iccl_native_lock(native);
    infinicclResult_t result = diagnose(native, stall);
    iccl_native_unlock(native);
    return result;
}
