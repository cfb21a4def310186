/* Monotonic time in nanoseconds. */
#ifndef ICCL_UTIL_CLOCK_H
#define ICCL_UTIL_CLOCK_H

#include <stdint.h>
#include <time.h>

#define ICCL_MICROSECOND UINT64_C(1000)
#define ICCL_MILLISECOND UINT64_C(1000000)
#define ICCL_SECOND UINT64_C(1000000000)
#define ICCL_NEVER UINT64_MAX

static inline uint64_t iccl_read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * ICCL_SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t iccl_now(void)
{
    return iccl_read_clock(CLOCK_MONOTONIC);
}

/* Since 1970, and only for people to read. */
static inline uint64_t iccl_wall_clock(void)
{
    return iccl_read_clock(CLOCK_REALTIME);
}

/* When a time-out that starts now ends. A time-out of 0 never does. */
static inline uint64_t iccl_deadline(uint64_t timeout)
{
    return timeout ? iccl_now() + timeout : ICCL_NEVER;
}

static inline struct timespec iccl_timespec(uint64_t time)
{
    return (struct timespec){(time_t)(time / ICCL_SECOND), (long)(time % ICCL_SECOND)};
}

/* A signal may cut it short. */
static inline void iccl_sleep(uint64_t duration)
{
    struct timespec span = iccl_timespec(duration);
    nanosleep(&span, NULL);
}

#endif
