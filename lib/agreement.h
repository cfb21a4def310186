/*
 * How the ranks of a communicator agree on who is left. This is single-decree Paxos (Lamport,
 * "Paxos Made Simple") with a rotating leader, where a quorum is more than half of the ranks that
 * are not known to be gone. Without a further fault it takes four messages for each rank.
 *
 * Each rank publishes one *vote*. A step reads the others', which may be old or missing, and may
 * change its own. It does no I/O and reads no clock, so tests/simulator/agreement.c can try every
 * order.
 */
#ifndef ICCL_AGREEMENT_H
#define ICCL_AGREEMENT_H

#include "backends/native/store.h"

enum iccl_vote_phase { ICCL_VOTING, ICCL_DECIDED, ICCL_NO_QUORUM, ICCL_WITHDRAWN };

enum iccl_vote_set {
    ICCL_MEMBERS, /* that it has accepted; without a quorum, those that had answered */
    ICCL_DEAD,    /* these two as far as it knows or has heard */
    ICCL_LEFT,
    ICCL_VOTE_SETS
};

struct iccl_vote {
    int32_t phase;
    int32_t ballot;   /* the only one in which it takes part; rank `ballot % size` leads that */
    int32_t accepted; /* the ballot of its members, or -1 */
    uint8_t sets[];   /* a bit for each rank */
};

static inline size_t iccl_vote_bytes(int size)
{
    return sizeof(struct iccl_vote) + ICCL_VOTE_SETS * iccl_divide_up(size, 8);
}

static inline bool iccl_vote_has(const struct iccl_vote *vote, int size, enum iccl_vote_set set,
                                 int rank)
{
    return vote->sets[set * iccl_divide_up(size, 8) + rank / 8] >> rank % 8 & 1;
}

enum iccl_agreement_wait {
    ICCL_AWAITS_LEADER, /* to begin the ballot */
    ICCL_AWAITS_DECISION,
    ICCL_AWAITS_PROMISES, /* as the leader, like the next */
    ICCL_AWAITS_ACCEPTANCES
};

struct iccl_agreement {
    int rank, size;
    struct iccl_vote *own; /* of iccl_vote_bytes */
    enum iccl_agreement_wait wait;
    int stride; /* how many leaders the next time-out passes over */
};

void iccl_agreement_begin(struct iccl_agreement *agreement, int rank, int size,
                          struct iccl_vote *own);

/*
 * `timed_out` ends the present `wait`, which a change of ballot starts anew. Returns whether the
 * vote or the wait has changed.
 */
bool iccl_agreement_step(struct iccl_agreement *agreement, const struct iccl_topic *votes,
                         bool timed_out);

/* With whom it exchanges votes: its leader, or ICCL_ALL_RANKS. */
int iccl_agreement_partner(const struct iccl_agreement *agreement);

#endif
