/* What ranks learn of each other outside their messages, to tell why a call does not end. */
#ifndef ICCL_NATIVE_RANK_STATUS_H
#define ICCL_NATIVE_RANK_STATUS_H

#include <stdatomic.h>
#include <stdio.h>

#include "common/util/clock.h"
#include "common/util/error.h"
#include "common/util/signature.h"

#define ICCL_HAS_DESTROYED "has destroyed its communicator"

/* Where a rank is. Only that rank writes it; its node reads it, and other nodes ask for a copy. */
struct iccl_rank_status {
    _Alignas(128) _Atomic uint32_t entered; /* its latest collective */
    /* By the sequence's parity, so that one is whole while the other is written. */
    struct {
        _Atomic uint32_t what;
        _Atomic uint64_t count;
    } calls[2];
    _Atomic int blocker;         /* a rank that it waits for, as of `stalled_at` */
    _Atomic uint64_t stalled_at; /* on its node's clock; renewed in a stall, 0 between calls */
    /* Beside a vendor's library: when it was last known to have calls that have not ended, or 0. */
    _Atomic uint64_t busy_at;
    atomic_bool left; /* it has destroyed the communicator */
};

struct iccl_status_report {
    struct iccl_signature call; /* its latest collective */
    int32_t blocker;
    int32_t lost;       /* in an answer: a rank of its node that is gone, or -1 */
    uint64_t stall_age; /* how long ago it was last known to be waiting */
    uint64_t busy_age;  /* likewise; ICCL_NEVER if it is idle */
};

static inline void iccl_rank_status_enter(struct iccl_rank_status *rank_status,
                                          const struct iccl_signature *signature)
{
    if (!ICCL_WATCHED)
        return;
    unsigned slot = signature->sequence % 2;
    atomic_store_explicit(&rank_status->calls[slot].what, signature->what, memory_order_release);
    atomic_store_explicit(&rank_status->calls[slot].count, signature->count, memory_order_release);
    atomic_store_explicit(&rank_status->entered, signature->sequence, memory_order_release);
}

static inline struct iccl_status_report
iccl_rank_status_read(const struct iccl_rank_status *rank_status, uint64_t now)
{
    struct iccl_signature call;
    do {
        const uint32_t sequence = rank_status->entered;
        call = (struct iccl_signature){sequence, rank_status->calls[sequence % 2].what,
                                       rank_status->calls[sequence % 2].count};
    } while (call.sequence != rank_status->entered);
    const uint64_t stalled_at = rank_status->stalled_at, busy_at = rank_status->busy_at;
    return (struct iccl_status_report){call, rank_status->blocker, -1,
                                       now - iccl_min(now, stalled_at),
                                       busy_at ? now - iccl_min(now, busy_at) : ICCL_NEVER};
}

/* The first failure that any rank of a node has had or heard of. */
struct iccl_alarm {
    atomic_bool claimed;
    _Atomic infinicclResult_t error; /* set once `message` is complete */
    char message[ICCL_MESSAGE_MAX];
};

static inline void iccl_alarm_raise(struct iccl_alarm *alarm, infinicclResult_t error,
                                    const char *message)
{
    if (atomic_exchange(&alarm->claimed, true))
        return;
    snprintf(alarm->message, sizeof alarm->message, "%s", message);
    alarm->error = error;
}

static inline infinicclResult_t iccl_alarm_check(const struct iccl_alarm *alarm)
{
    infinicclResult_t error = alarm->error;
    return error == infinicclSuccess ? error : iccl_fail(error, "%s", alarm->message);
}

#endif
