/* Names the late or dead rank for a call that runs in a vendor's library, which does not. */
#include <string.h>

#include "backends/native/diagnose.h"
#include "common/util/clock.h"
#include "common/util/log.h"

/* How long a call may outlast a rank that it needs, and one that it may need. */
#define FAIL_AFTER (2 * ICCL_SECOND)
#define WARN_AFTER (10 * ICCL_SECOND)

static const struct iccl_native *owner_of(const struct iccl_late_diagnosis *diagnosis)
{
    return (const void *)((const char *)diagnosis - offsetof(struct iccl_native, diagnosis));
}

static void note(struct iccl_late_diagnosis *diagnosis, const struct iccl_signature *signature)
{
    iccl_rank_status_enter(&owner_of(diagnosis)->node.own->status, signature);
}

static infinicclResult_t call_roll(const struct iccl_native *native,
                                   const struct iccl_signature *signature)
{
    const struct iccl_team *team = native->backend.team;
    const bool everyone = team->size <= ICCL_WATCHED_RANKS_MAX;
    const uint64_t since = iccl_now();
    for (int rank = 0; everyone && rank < team->size; rank++)
        if (iccl_native_local_index(native, rank) < 0)
            iccl_net_ask(native->net, rank, since);
    for (int rank = 0; rank < team->size; rank++) {
        if (rank == team->rank || (!everyone && iccl_native_local_index(native, rank) < 0))
            continue;
        struct iccl_status_report theirs;
        bool seen = iccl_native_await_report(native, rank, since, since + ICCL_TRACE_TIME, &theirs);
        const char *fate = iccl_native_gone(native, rank);
        ICCL_TRY(iccl_alarm_check(native->node.alarm));
        if (fate || !seen)
            return iccl_native_fail_late(native, signature, rank, fate ? fate : ICCL_SILENT);
        if (iccl_sequence_before(theirs.call.sequence, signature->sequence))
            return iccl_native_fail_late(native, signature, rank, "has not entered it");
        if (theirs.call.sequence == signature->sequence &&
            !iccl_signature_equal(&theirs.call, signature))
            return iccl_fail_mismatch(team, signature, rank, &theirs.call);
    }
    return infinicclSuccess;
}

static infinicclResult_t find_late_rank(struct iccl_late_diagnosis *diagnosis,
                                        const struct iccl_signature *signature)
{
    const struct iccl_native *native = owner_of(diagnosis);
    iccl_native_lock(native);
    infinicclResult_t result = call_roll(native, signature);
    iccl_native_unlock(native);
    return result;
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
                      const struct iccl_signature *signature)
{
    const enum iccl_kind kind = iccl_signature_kind(signature);
    struct iccl_status_report theirs;
    return iccl_kind_is_collective(kind) &&
           (!(iccl_kind_has_root(kind) || iccl_signature_varies(signature)) ||
            (iccl_native_local_index(native, rank) >= 0 &&
             iccl_native_sight(native, rank, 0, &theirs) &&
             iccl_sequence_before(theirs.call.sequence, signature->sequence)));
}

static infinicclResult_t find_dead_rank(struct iccl_late_diagnosis *diagnosis,
                                        const struct iccl_signature *signature, uint64_t since)
{
    struct iccl_native *native = (struct iccl_native *)owner_of(diagnosis);
    struct iccl_death_watch *watch = &native->death_watch;
    const uint64_t now = iccl_now();
    if (now - iccl_max(since, watch->looked_at) < ICCL_ASK_INTERVAL)
        return infinicclSuccess;
    watch->looked_at = now;
    iccl_native_lock(native);
    const int rank = first_dead(native);
    const bool needed = rank >= 0 && is_needed(native, rank, signature);
    iccl_native_unlock(native);
    if (rank < 0 || watch->found_at < since)
        watch->found_at = rank < 0 ? 0 : now;
    if (rank < 0 || now - watch->found_at < (needed ? FAIL_AFTER : WARN_AFTER))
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

void iccl_native_offer_late_diagnosis(struct iccl_native *native)
{
    native->diagnosis = (struct iccl_late_diagnosis){note, find_late_rank, find_dead_rank};
    native->backend.diagnosis = &native->diagnosis;
}
