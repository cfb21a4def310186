/* Names the late or dead rank for a call that runs in a vendor's library, which does not. */
#include <string.h>

#include "backends/native/diagnose.h"
#include "common/util/clock.h"
#include "common/util/log.h"

/* How long a call may outlast a rank that it needs, and one that it may need. */
#define FAIL_AFTER (2 * ICCL_SECOND)
#define WARN_AFTER (10 * ICCL_SECOND)
/* With --iccl-survive=yes it outlasts either only so long, and looks as often. */
#define SURVIVAL_PACE (100 * ICCL_MILLISECOND)

static const struct iccl_native *owner_of(const struct iccl_late_diagnosis *diagnosis)
{
    return (const void *)((const char *)diagnosis - offsetof(struct iccl_native, diagnosis));
}

static void beat(struct iccl_late_diagnosis *diagnosis, bool busy)
{
    owner_of(diagnosis)->node.own->status.busy_at = busy ? iccl_now() : 0;
}

static void note(struct iccl_late_diagnosis *diagnosis, const struct iccl_signature *signature)
{
    struct iccl_rank_status *status = &owner_of(diagnosis)->node.own->status;
    if (signature->sequence)
        iccl_rank_status_enter(status, signature);
    if (!atomic_load_explicit(&status->busy_at, memory_order_relaxed))
        beat(diagnosis, true);
}

/* In a large job, each rank is still asked by its neighbour, who then tells the rest. */
static bool is_asked(const struct iccl_native *native, int rank)
{
    const int self = native->layout.rank, size = native->layout.size;
    return rank != self &&
           (size <= ICCL_WATCHED_RANKS_MAX || iccl_native_local_index(native, rank) >= 0 ||
            rank == (self + 1) % size || self == (rank + 1) % size);
}

static void ask_all(const struct iccl_native *native, uint64_t not_since)
{
    for (int rank = 0; rank < native->layout.size; rank++)
        if (is_asked(native, rank) && iccl_native_local_index(native, rank) < 0)
            iccl_net_ask(native->net, rank, not_since);
}

static bool is_behind(const struct iccl_status_report *theirs, const struct iccl_awaited *awaited)
{
    return awaited->signature.sequence && !awaited->replayed &&
           iccl_sequence_before(theirs->call.sequence, awaited->signature.sequence);
}

/* By rising certainty. A rank that is busy may itself be waiting for the late one. */
enum suspicion { NONE, BEHIND, IDLE, STOPPED };

struct suspect {
    enum suspicion suspicion;
    int rank;
    const char *verdict;
};

static struct suspect judge(const struct iccl_native *native, const struct iccl_awaited *awaited,
                            int rank, const struct iccl_status_report *theirs)
{
    const bool idle = theirs->busy_age == ICCL_NEVER;
    const uint64_t timeout = native->backend.team->settings.timeout;
    if (!idle && theirs->busy_age > iccl_max(timeout / 2, ICCL_ASK_INTERVAL))
        return (struct suspect){STOPPED, rank, "has calls under way, but is stopped"};
    if (is_behind(theirs, awaited))
        return (struct suspect){idle ? IDLE : BEHIND, rank, "has not entered it"};
    const bool is_collective = iccl_kind_is_collective(iccl_signature_kind(&awaited->signature));
    if (!idle ||
        !(is_collective ? awaited->replayed : rank == iccl_signature_root(&awaited->signature)))
        return (struct suspect){NONE, rank, NULL};
    return (struct suspect){IDLE, rank,
                            awaited->replayed ? "has not launched the graph that holds it"
                                              : "is not in the matching call"};
}

static infinicclResult_t call_roll(const struct iccl_native *native,
                                   const struct iccl_awaited *awaited, struct suspect *worst)
{
    const struct iccl_signature *mine = &awaited->signature;
    const uint64_t since = iccl_now();
    ask_all(native, since);
    for (int rank = 0; rank < native->layout.size; rank++) {
        if (!is_asked(native, rank))
            continue;
        struct iccl_status_report theirs;
        bool seen = iccl_native_await_report(native, rank, since, since + ICCL_TRACE_TIME, &theirs);
        const char *fate = iccl_native_gone(native, rank);
        ICCL_TRY(iccl_alarm_check(native->node.alarm));
        if (fate && seen && strcmp(fate, ICCL_HAS_DESTROYED) == 0 && !is_behind(&theirs, awaited))
            continue;
        if (fate || !seen)
            return iccl_native_fail_late(native, mine, rank, fate ? fate : ICCL_SILENT);
        if (mine->sequence && theirs.call.sequence == mine->sequence &&
            !iccl_signature_equal(&theirs.call, mine))
            return iccl_fail_mismatch(native->backend.team, mine, rank, &theirs.call);
        const struct suspect suspect = judge(native, awaited, rank, &theirs);
        if (suspect.suspicion > worst->suspicion)
            *worst = suspect;
    }
    return infinicclSuccess;
}

/* Another rank may know more, and its time-out comes at about the same time. */
static infinicclResult_t await_alarm(const struct iccl_native *native)
{
    for (const uint64_t end = iccl_deadline(ICCL_TRACE_TIME); iccl_now() < end;) {
        ICCL_TRY(iccl_alarm_check(native->node.alarm));
        native->node.own->status.busy_at = iccl_now();
        iccl_native_lock(native);
        if (native->net)
            iccl_net_progress(native->net);
        iccl_native_unlock(native);
        iccl_sleep(ICCL_MILLISECOND);
    }
    return infinicclSuccess;
}

static infinicclResult_t find_late_rank(struct iccl_late_diagnosis *diagnosis,
                                        const struct iccl_awaited *awaited)
{
    static const struct iccl_awaited start = {0};
    const struct iccl_native *native = owner_of(diagnosis);
    struct suspect worst = {NONE, -1, NULL};
    awaited = awaited ? awaited : &start;
    iccl_native_lock(native);
    infinicclResult_t result = call_roll(native, awaited, &worst);
    iccl_native_unlock(native);
    ICCL_TRY(result);
    if (worst.suspicion < IDLE && native->layout.size > 1)
        ICCL_TRY(await_alarm(native));
    if (worst.suspicion == NONE)
        return infinicclSuccess;
    return iccl_fail_timeout(native->backend.team, &awaited->signature, ICCL_RANK_FORMAT " %s",
                             ICCL_RANK(native->backend.team, worst.rank), worst.verdict);
}

/* Of this node, or one that we are connected to. Its neighbours tell the rest. */
static int first_dead(const struct iccl_native *native)
{
    for (int rank = 0; rank < native->layout.size; rank++) {
        const char *fate = iccl_native_gone(native, rank);
        if (fate && strcmp(fate, ICCL_HAS_DESTROYED) != 0)
            return rank;
    }
    return -1;
}

/* A rank may exit after its last call, and may have ended that before we have begun ours. */
static bool is_needed(const struct iccl_native *native, int rank,
                      const struct iccl_awaited *awaited)
{
    const struct iccl_signature *signature = &awaited->signature;
    const enum iccl_kind kind = iccl_signature_kind(signature);
    struct iccl_status_report theirs;
    return iccl_kind_is_collective(kind) &&
           (!(iccl_kind_has_root(kind) || iccl_signature_varies(signature)) ||
            (iccl_native_local_index(native, rank) >= 0 &&
             iccl_native_sight(native, rank, 0, &theirs) && is_behind(&theirs, awaited)));
}

static infinicclResult_t find_dead_rank(struct iccl_late_diagnosis *diagnosis,
                                        const struct iccl_awaited *awaited)
{
    const struct iccl_signature *signature = &awaited->signature;
    const uint64_t since = awaited->since;
    struct iccl_native *native = (struct iccl_native *)owner_of(diagnosis);
    struct iccl_death_watch *watch = &native->death_watch;
    const uint64_t now = iccl_now();
    const bool survives = native->backend.team->settings.survive;
    if (now - iccl_max(since, watch->looked_at) < (survives ? SURVIVAL_PACE : ICCL_ASK_INTERVAL))
        return infinicclSuccess;
    watch->looked_at = now;
    iccl_native_lock(native);
    ask_all(native, now - ICCL_ASK_INTERVAL);
    const int rank = first_dead(native);
    const bool needed = rank >= 0 && (survives || is_needed(native, rank, awaited));
    iccl_native_unlock(native);
    if (rank < 0 || watch->found_at < since)
        watch->found_at = rank < 0 ? 0 : now;
    if (rank < 0 || now - watch->found_at < (survives ? SURVIVAL_PACE
                                             : needed ? FAIL_AFTER
                                                      : WARN_AFTER))
        return infinicclSuccess;
    if (needed)
        return iccl_native_fail_gone(native, signature, rank, "has exited or died");
    if (!watch->has_warned)
        iccl_log(ICCL_LOG_WARN,
                 ICCL_RANK_FORMAT " has exited or died; if %s needs it, that waits until "
                                  "--iccl-timeout",
                 ICCL_RANK(native->backend.team, rank), iccl_signature_name(signature).text);
    watch->has_warned = true;
    return infinicclSuccess;
}

/* A process's connections may end well before the process does. */
static infinicclResult_t await_loss(struct iccl_late_diagnosis *diagnosis)
{
    const struct iccl_native *native = owner_of(diagnosis);
    const uint64_t since = iccl_now();
    for (; iccl_now() - since < ICCL_SECOND; iccl_sleep(ICCL_MILLISECOND)) {
        ICCL_TRY(iccl_alarm_check(native->node.alarm));
        iccl_native_lock(native);
        ask_all(native, since);
        if (native->net)
            iccl_net_progress(native->net);
        const int rank = first_dead(native);
        iccl_native_unlock(native);
        if (rank >= 0)
            return iccl_fail(infinicclRemoteError, ICCL_RANK_FORMAT " has exited or died",
                             ICCL_RANK(native->backend.team, rank));
    }
    return infinicclSuccess;
}

void iccl_native_offer_late_diagnosis(struct iccl_native *native)
{
    native->diagnosis =
        (struct iccl_late_diagnosis){note, beat, find_late_rank, find_dead_rank, await_loss};
    native->backend.diagnosis = &native->diagnosis;
}
