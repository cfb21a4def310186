#include "lib/agreement.h"

#include <string.h>

static size_t set_bytes(const struct iccl_agreement *agreement)
{
    return iccl_divide_up(agreement->size, 8);
}

static int leader_of(const struct iccl_agreement *agreement, int ballot)
{
    return ballot % agreement->size;
}

static const struct iccl_vote *vote_of(const struct iccl_agreement *agreement,
                                       const struct iccl_topic *votes, int rank)
{
    if (rank == agreement->rank)
        return agreement->own;
    const struct iccl_blob *blob = &votes->values[rank];
    return blob->bytes == iccl_vote_bytes(agreement->size) ? blob->data : NULL;
}

/* Returns whether it is new there. */
static bool add(struct iccl_agreement *agreement, enum iccl_vote_set set, int rank)
{
    const bool is_new = !iccl_vote_has(agreement->own, agreement->size, set, rank);
    agreement->own->sets[set * set_bytes(agreement) + rank / 8] |= 1 << rank % 8;
    return is_new;
}

static bool is_gone(const struct iccl_agreement *agreement, int rank)
{
    return rank != agreement->rank &&
           (iccl_vote_has(agreement->own, agreement->size, ICCL_DEAD, rank) ||
            iccl_vote_has(agreement->own, agreement->size, ICCL_LEFT, rank));
}

void iccl_agreement_begin(struct iccl_agreement *agreement, int rank, int size,
                          struct iccl_vote *own)
{
    memset(own, 0, iccl_vote_bytes(size));
    own->accepted = -1;
    *agreement = (struct iccl_agreement){rank, size, own,
                                         rank ? ICCL_AWAITS_LEADER : ICCL_AWAITS_PROMISES, 1};
}

int iccl_agreement_partner(const struct iccl_agreement *agreement)
{
    const int leader = leader_of(agreement, agreement->own->ballot);
    return leader == agreement->rank ? ICCL_ALL_RANKS : leader;
}

/* A decision holds for all. A failure holds only for the ranks that its leader has counted. */
static bool learn_outcome(struct iccl_agreement *agreement, const struct iccl_topic *votes)
{
    const struct iccl_vote *found = NULL;
    for (int rank = 0; rank < agreement->size && !found; rank++) {
        const struct iccl_vote *vote = vote_of(agreement, votes, rank);
        found = vote && vote->phase == ICCL_DECIDED ? vote : NULL;
    }
    const int ballot = agreement->own->ballot;
    const struct iccl_vote *leader = vote_of(agreement, votes, leader_of(agreement, ballot));
    if (!found && leader && leader->phase == ICCL_NO_QUORUM && leader->ballot == ballot &&
        iccl_vote_has(leader, agreement->size, ICCL_MEMBERS, agreement->rank))
        found = leader;
    if (found)
        memcpy(agreement->own, found, iccl_vote_bytes(agreement->size));
    return found;
}

/* A rank that has given up takes no more part than a dead one. */
static bool learn_losses(struct iccl_agreement *agreement, const struct iccl_topic *votes)
{
    uint8_t *own = agreement->own->sets;
    bool changed = false;
    for (int rank = 0; rank < agreement->size; rank++) {
        const struct iccl_vote *vote = vote_of(agreement, votes, rank);
        for (size_t i = set_bytes(agreement); vote && i < ICCL_VOTE_SETS * set_bytes(agreement);
             i++) {
            changed |= vote->sets[i] & ~own[i];
            own[i] |= vote->sets[i];
        }
        if (!is_gone(agreement, rank) &&
            (votes->fates[rank] || (vote && vote->phase != ICCL_VOTING)))
            changed |=
                add(agreement, votes->fates[rank] == ICCL_FATE_DEAD ? ICCL_DEAD : ICCL_LEFT, rank);
    }
    return changed;
}

/* Only on its leader's own word, so that two leaders who cannot hear each other never duel. */
static void join_latest_ballot(struct iccl_agreement *agreement, const struct iccl_topic *votes)
{
    for (int rank = 0; rank < agreement->size; rank++) {
        const struct iccl_vote *vote = vote_of(agreement, votes, rank);
        if (vote && vote->ballot > agreement->own->ballot &&
            (leader_of(agreement, vote->ballot) == rank ||
             leader_of(agreement, vote->ballot) == agreement->rank))
            agreement->own->ballot = vote->ballot;
    }
}

/* It never passes over itself. A rank that is passed over is still waited for, as a member. */
static void pass_over_leaders(struct iccl_agreement *agreement, int count)
{
    for (int leader; (leader = leader_of(agreement, agreement->own->ballot)) != agreement->rank &&
                     (is_gone(agreement, leader) || count-- > 0);)
        agreement->own->ballot++;
}

static bool follow(struct iccl_agreement *agreement, const struct iccl_vote *leader)
{
    struct iccl_vote *own = agreement->own;
    const bool has_begun = leader && leader->ballot == own->ballot;
    agreement->wait = has_begun ? ICCL_AWAITS_DECISION : ICCL_AWAITS_LEADER;
    if (!has_begun || leader->accepted != own->ballot || own->accepted == own->ballot)
        return false;
    own->accepted = own->ballot;
    memcpy(own->sets, leader->sets, set_bytes(agreement));
    return true;
}

/* NULL unless the rank has done what the leader waits for. */
static const struct iccl_vote *answer_of(const struct iccl_agreement *agreement,
                                         const struct iccl_topic *votes, int rank)
{
    const struct iccl_vote *vote = vote_of(agreement, votes, rank);
    if (!vote || is_gone(agreement, rank))
        return NULL;
    const int ballot = agreement->wait == ICCL_AWAITS_PROMISES ? vote->ballot : vote->accepted;
    return ballot == agreement->own->ballot ? vote : NULL;
}

static void list_answers(struct iccl_agreement *agreement, const struct iccl_topic *votes)
{
    memset(agreement->own->sets, 0, set_bytes(agreement));
    for (int rank = 0; rank < agreement->size; rank++)
        if (answer_of(agreement, votes, rank))
            add(agreement, ICCL_MEMBERS, rank);
}

/*
 * It waits for more than a quorum. The promises, so that no live rank is left out; the acceptances,
 * so that a decision outlives any number of deaths.
 */
static bool lead(struct iccl_agreement *agreement, const struct iccl_topic *votes, bool timed_out)
{
    struct iccl_vote *own = agreement->own;
    const bool has_proposed = own->accepted == own->ballot;
    const struct iccl_vote *latest = own;
    int answers = 0, voters = 0, awaited = 0;
    for (int rank = 0; rank < agreement->size; rank++) {
        const struct iccl_vote *answer = answer_of(agreement, votes, rank);
        voters += !is_gone(agreement, rank);
        answers += answer != NULL;
        awaited += !answer && !is_gone(agreement, rank) &&
                   (!has_proposed || iccl_vote_has(own, agreement->size, ICCL_MEMBERS, rank));
        latest = answer && answer->accepted > latest->accepted ? answer : latest;
    }
    if (!timed_out && (awaited || 2 * answers <= voters))
        return false;
    if (2 * answers <= voters) {
        list_answers(agreement, votes);
        own->phase = ICCL_NO_QUORUM;
    } else if (has_proposed) {
        own->phase = ICCL_DECIDED;
    } else {
        if (latest->accepted < 0)
            list_answers(agreement, votes);
        else
            memmove(own->sets, latest->sets, set_bytes(agreement));
        own->accepted = own->ballot;
        agreement->wait = ICCL_AWAITS_ACCEPTANCES;
    }
    return true;
}

bool iccl_agreement_step(struct iccl_agreement *agreement, const struct iccl_topic *votes,
                         bool timed_out)
{
    struct iccl_vote *own = agreement->own;
    const enum iccl_agreement_wait wait = agreement->wait;
    const int ballot = own->ballot;
    if (learn_outcome(agreement, votes))
        return true;
    bool changed = learn_losses(agreement, votes);
    join_latest_ballot(agreement, votes);
    pass_over_leaders(agreement, 0);
    if (own->ballot == ballot && leader_of(agreement, ballot) != agreement->rank) {
        changed |= follow(agreement, vote_of(agreement, votes, leader_of(agreement, ballot)));
        if (timed_out && agreement->wait == wait) {
            pass_over_leaders(agreement, agreement->stride);
            agreement->stride = (int)iccl_min(2 * agreement->stride, agreement->size);
        }
    }
    const bool leads = leader_of(agreement, own->ballot) == agreement->rank;
    if (own->ballot != ballot)
        agreement->wait = leads ? ICCL_AWAITS_PROMISES : ICCL_AWAITS_LEADER;
    else if (leads)
        changed |= lead(agreement, votes, timed_out);
    return changed || own->ballot != ballot || agreement->wait != wait;
}
