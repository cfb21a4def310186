/* CommShrink: the ranks agree on who is left, and those open a communicator. */
#include <stdlib.h>
#include <string.h>

#include "common/util/log.h"
#include "lib/agreement.h"
#include "lib/create.h"
#include "lib/group.h"
#include "lib/loop.h"
#include "lib/outcome.h"
#include "lib/report.h"
#include "lib/store_boot.h"
#include "pmix/common.h"

/* After this, another rank leads. That only costs messages if the first was merely late. */
#define LEADER_PATIENCE (200 * ICCL_MILLISECOND)
/* From a call's time-out until it has found the cause and returned. */
#define DIAGNOSIS_TIME (4 * ICCL_SECOND)

struct shrink {
    struct iccl_comm *comm;
    struct iccl_topic *votes;
    struct iccl_agreement agreement;
    struct iccl_timer whole, wait;
    bool is_overtime;
    infinicclResult_t result;
};

static bool has(const struct shrink *shrink, enum iccl_vote_set set, int rank)
{
    return iccl_vote_has(shrink->agreement.own, shrink->agreement.size, set, rank);
}

static enum iccl_loss_cause cause_of(const struct shrink *shrink, int rank)
{
    return has(shrink, ICCL_DEAD, rank)   ? ICCL_LOSS_DIED
           : has(shrink, ICCL_LEFT, rank) ? ICCL_LOSS_LEFT
                                          : ICCL_LOSS_SILENT;
}

/* This ends the calls of the ranks that still wait in the old communicator. */
static void revoke_for(const struct shrink *shrink, int rank)
{
    struct iccl_comm *comm = shrink->comm;
    iccl_backend_fail(comm->backend, iccl_fail(infinicclRemoteError, ICCL_RANK_FORMAT " %s",
                                               ICCL_RANK(&comm->team, rank),
                                               iccl_loss_reason(cause_of(shrink, rank))));
}

/* -1 for none. */
static int first_gone(const struct shrink *shrink)
{
    for (int rank = 0; rank < shrink->agreement.size; rank++)
        if (cause_of(shrink, rank) != ICCL_LOSS_SILENT)
            return rank;
    return -1;
}

static uint64_t overtime(uint64_t timeout)
{
    return iccl_max(iccl_store_grace(timeout), iccl_min(timeout, DIAGNOSIS_TIME));
}

/*
 * A leader waits for the time-out from its entry, and at least a grace in each of its two waits. A
 * rank that has accepted soon turns to the next leader, since the first may have fallen silent
 * after it has told only some of its decision, and those do not wait long.
 */
static void begin_wait(struct shrink *shrink)
{
    const uint64_t timeout = shrink->comm->team.settings.timeout, grace = iccl_store_grace(timeout);
    const enum iccl_agreement_wait wait = shrink->agreement.wait;
    const struct iccl_vote *own = shrink->agreement.own;
    const uint64_t for_decision =
        2 * grace + (own->accepted == own->ballot ? 0 : timeout + overtime(timeout));
    shrink->wait = iccl_timer_start(wait == ICCL_AWAITS_LEADER     ? LEADER_PATIENCE
                                    : !timeout                     ? 0
                                    : wait == ICCL_AWAITS_DECISION ? for_decision
                                                                   : grace);
}

/*
 * A live rank may wait in a call for a silent one, here or in another communicator. Unless a
 * time-out has led to this shrink, that call's own comes only now.
 */
static void allow_overtime(struct shrink *shrink)
{
    const struct iccl_comm *comm = shrink->comm;
    shrink->is_overtime = true;
    if (comm->backend->error == infinicclSuccess)
        iccl_backend_fail(comm->backend,
                          iccl_fail(infinicclRemoteError,
                                    ICCL_RANK_FORMAT
                                    " has timed out waiting for the others in CommShrink",
                                    ICCL_RANK(&comm->team, comm->team.rank)));
    else if (first_gone(shrink) < 0)
        return;
    shrink->wait = iccl_timer_start(overtime(comm->team.settings.timeout));
}

static infinicclResult_t publish(struct shrink *shrink)
{
    const struct iccl_agreement *agreement = &shrink->agreement;
    return iccl_topic_put(shrink->votes,
                          (struct iccl_blob){agreement->own, iccl_vote_bytes(agreement->size)});
}

static infinicclResult_t advance(struct shrink *shrink)
{
    struct iccl_agreement *agreement = &shrink->agreement;
    if (shrink->comm->team.aborted)
        return iccl_fail(infinicclRemoteError, "the communicator was aborted");
    for (;;) {
        const int partner = iccl_agreement_partner(agreement), ballot = agreement->own->ballot;
        const int accepted = agreement->own->accepted;
        const enum iccl_agreement_wait wait = agreement->wait;
        ICCL_TRY(iccl_topic_poll(shrink->votes, partner));
        const bool is_late = iccl_timer_expired(&shrink->whole);
        if (is_late && partner == ICCL_ALL_RANKS && !shrink->is_overtime)
            allow_overtime(shrink);
        if (!iccl_agreement_step(agreement, shrink->votes,
                                 iccl_timer_expired(&shrink->wait) &&
                                     (is_late || partner != ICCL_ALL_RANKS)))
            return infinicclInProgress;
        ICCL_TRY(publish(shrink));
        if (agreement->own->phase != ICCL_VOTING)
            return partner == ICCL_ALL_RANKS ? iccl_topic_poll(shrink->votes, partner)
                                             : infinicclSuccess;
        if (agreement->wait != wait || agreement->own->ballot != ballot ||
            agreement->own->accepted != accepted)
            begin_wait(shrink);
    }
}

static bool has_ended(void *argument)
{
    struct shrink *shrink = argument;
    if ((shrink->result = advance(shrink)) != infinicclInProgress)
        return true;
    if (shrink->comm->backend->error == infinicclSuccess && first_gone(shrink) >= 0)
        revoke_for(shrink, first_gone(shrink));
    return false;
}

static bool is_silent(const void *shrink, int rank)
{
    return !has(shrink, ICCL_MEMBERS, rank) && cause_of(shrink, rank) == ICCL_LOSS_SILENT;
}

static infinicclResult_t check_membership(const struct shrink *shrink)
{
    const struct iccl_agreement *agreement = &shrink->agreement;
    if (agreement->own->phase == ICCL_DECIDED)
        return has(shrink, ICCL_MEMBERS, agreement->rank)
                   ? infinicclSuccess
                   : iccl_fail(infinicclRemoteError,
                               "the others have gone on without this rank, which %s; if it was "
                               "only slow, raise --iccl-timeout",
                               iccl_loss_reason(cause_of(shrink, agreement->rank)));
    char silent[ICCL_RANK_LIST_MAX];
    iccl_ranks_list(agreement->size, is_silent, shrink, silent);
    return iccl_fail(infinicclRemoteError,
                     "no answer from %s within the time-out, which leaves no majority of the ranks "
                     "that may be alive; check whether they are stopped or cut off, or raise "
                     "--iccl-timeout",
                     silent);
}

static infinicclResult_t agree(struct shrink *shrink)
{
    shrink->whole = iccl_timer_start(shrink->comm->team.settings.timeout);
    begin_wait(shrink);
    ICCL_TRY(publish(shrink));
    iccl_loop_until(&shrink->comm, 1, has_ended, shrink);
    if (shrink->result == infinicclSuccess) {
        for (int rank = 0; rank < shrink->agreement.size; rank++)
            if (is_silent(shrink, rank))
                iccl_topic_give_up(shrink->votes, rank);
        return check_membership(shrink);
    }
    if (shrink->agreement.own->phase == ICCL_VOTING) {
        shrink->agreement.own->phase = ICCL_WITHDRAWN;
        publish(shrink);
    }
    return shrink->result;
}

static void note_loss(const struct shrink *shrink, int rank, int survivors, bool tells)
{
    const struct iccl_team *team = &shrink->comm->team;
    const struct iccl_member *member = team->members[rank];
    struct iccl_loss loss = {shrink->comm->backend->failed_at, team->id,  rank, member->world_rank,
                             cause_of(shrink, rank),           survivors, ""};
    memcpy(loss.node, member->node, sizeof loss.node);
    iccl_record_loss(&loss);
    iccl_trace_loss(&loss);
    iccl_outcome_note_loss(member->task, loss.cause);
    if (tells)
        iccl_log(ICCL_LOG_WARN, ICCL_RANK_FORMAT " %s, and is left out; %d of %d ranks go on",
                 ICCL_RANK(team, rank), iccl_loss_reason(loss.cause), survivors, team->size);
}

/* Returns how many there are. */
static int list_members(const struct shrink *shrink, int *ranks)
{
    struct iccl_comm *comm = shrink->comm;
    int count = 0;
    for (int rank = 0; rank < comm->team.size; rank++)
        if (has(shrink, ICCL_MEMBERS, rank))
            ranks[count++] = rank;
    for (int rank = 0; rank < comm->team.size; rank++) {
        if (has(shrink, ICCL_MEMBERS, rank))
            continue;
        revoke_for(shrink, rank);
        note_loss(shrink, rank, count, ranks[0] == comm->team.rank);
    }
    return count;
}

static infinicclResult_t open_members(const struct shrink *shrink, uint64_t salt,
                                      struct iccl_comm **out)
{
    struct iccl_comm *comm = shrink->comm;
    int *ranks = calloc(comm->team.size, sizeof *ranks);
    if (!ranks)
        return iccl_fail_memory();
    const int count = list_members(shrink, ranks);
    struct iccl_team team;
    struct iccl_store_boot boot;
    infinicclResult_t result = iccl_team_derive(&team, &comm->team, ranks, count, salt);
    if (result == infinicclSuccess) {
        iccl_store_boot_init(&boot, &team, comm);
        result = iccl_comm_derive_survivors(comm, &boot.boot, ranks, salt, out);
    }
    iccl_team_release(&team);
    free(ranks);
    return result;
}

static infinicclResult_t run(struct iccl_comm *comm, struct iccl_comm **out)
{
    const struct iccl_team *team = &comm->team;
    /* No split's or subset's salt has all its low bits set. */
    const uint64_t salt = (uint64_t)++comm->shrinks << 32 | UINT32_MAX;
    const uint64_t id = iccl_team_derived_id(team, salt);
    struct shrink shrink = {.comm = comm};
    struct iccl_vote *vote = malloc(iccl_vote_bytes(team->size));
    if (!vote)
        return iccl_fail_memory();
    iccl_agreement_begin(&shrink.agreement, team->rank, team->size, vote);
    /* Others may learn the decision first, and must not take this rank for one that has left. */
    iccl_store_add_comm(team->world->store, id);
    infinicclResult_t result = iccl_topic_open(team, id, &shrink.votes);
    if (result == infinicclSuccess)
        result = agree(&shrink);
    if (result == infinicclSuccess)
        result = open_members(&shrink, salt, out);
    iccl_store_remove_comm(team->world->store, id);
    iccl_topic_close(shrink.votes);
    free(vote);
    return result;
}

static infinicclResult_t shrink(struct iccl_comm *comm, infinicclComm_t *out)
{
    if (!comm->team.world->store)
        return iccl_fail(infinicclNotSupported,
                         "the %s backend cannot go on without a rank; use --iccl-backend=native, "
                         "hybrid or a vendor's",
                         comm->backend->ops->name);
    if (comm->is_left_out)
        return iccl_fail(infinicclRemoteError,
                         "an earlier CommShrink has failed on this communicator, and the others "
                         "may have gone on without this rank; destroy it");
    struct iccl_comm *made;
    const infinicclResult_t result = run(comm, &made);
    if ((comm->is_left_out = result != infinicclSuccess)) {
        char message[ICCL_MESSAGE_MAX];
        memcpy(message, iccl_error_message(), sizeof message);
        iccl_backend_fail(comm->backend, infinicclRemoteError);
        return iccl_fail(result, "%s", message);
    }
    /* iccl-status is not to call the job failed for a communicator that it has left behind. */
    if (comm->backend->error != infinicclSuccess) {
        comm->error_returned = true;
        iccl_record_close(comm->backend->record);
        comm->backend->record = NULL;
    }
    return iccl_comm_publish(made, out);
}

infinicclResult_t infinicclCommShrink(infinicclComm_t handle, infinicclComm_t *out)
{
    ICCL_REQUIRE(out);
    struct iccl_comm *comm;
    ICCL_TRY(iccl_report(iccl_group_enter_outside(handle, &comm), __func__, -1));
    const infinicclResult_t result = iccl_report_in(shrink(comm, out), __func__, &comm->team);
    iccl_handle_leave(handle);
    return result;
}
