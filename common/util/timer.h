/*
 * The time-out of a wait for other ranks. It counts only time in which this process has run, so a
 * job that Slurm suspends and resumes finds nobody late. A waiter looks at least every
 * ICCL_TIMER_TICK; what a gap has beyond that is taken for a suspension.
 */
#ifndef ICCL_UTIL_TIMER_H
#define ICCL_UTIL_TIMER_H

#include <stdbool.h>

#include "common/util/clock.h"

#define ICCL_TIMER_TICK (250 * ICCL_MILLISECOND)

struct iccl_timer {
    uint64_t left, looked_at;
};

/* A time-out of 0 never expires. */
static inline struct iccl_timer iccl_timer_start(uint64_t timeout)
{
    return (struct iccl_timer){timeout ? timeout : ICCL_NEVER, iccl_now()};
}

/* How long a waiter may sleep before it looks again. It leaves room for waking late. */
static inline uint64_t iccl_timer_nap(const struct iccl_timer *timer)
{
    return timer->left < ICCL_TIMER_TICK / 2 ? timer->left : ICCL_TIMER_TICK / 2;
}

static inline bool iccl_timer_expired(struct iccl_timer *timer)
{
    uint64_t now = iccl_now(), gap = now - timer->looked_at;
    gap = gap < ICCL_TIMER_TICK ? gap : ICCL_TIMER_TICK;
    timer->left -= gap < timer->left ? gap : timer->left;
    timer->looked_at = now;
    return !timer->left;
}

#endif
