/* A rank that CommShrink has left out, as call records and traces keep it. */
#ifndef ICCL_LOSS_H
#define ICCL_LOSS_H

#include <stdint.h>
#include <time.h>

#include "common/util/clock.h"

enum iccl_loss_cause { ICCL_LOSS_DIED, ICCL_LOSS_LEFT, ICCL_LOSS_SILENT, ICCL_LOSS_CAUSES };

struct iccl_loss {
    uint64_t wall;         /* nanoseconds since 1970 when this survivor's communicator failed */
    uint64_t communicator; /* that was shrunk, */
    int32_t member;        /* and its rank there */
    int32_t rank;          /* in its world */
    uint32_t cause;
    uint32_t survivors;
    char node[72];
};

/* For JSON. */
static inline const char *iccl_loss_name(enum iccl_loss_cause cause)
{
    return cause == ICCL_LOSS_DIED ? "died" : cause == ICCL_LOSS_LEFT ? "left" : "silent";
}

/* As the end of a sentence about the rank. */
static inline const char *iccl_loss_reason(enum iccl_loss_cause cause)
{
    return cause == ICCL_LOSS_DIED   ? "has exited or died"
           : cause == ICCL_LOSS_LEFT ? "has destroyed or aborted its communicator"
                                     : "has not answered within the time-out";
}

struct iccl_loss_time {
    char text[32];
};

/* In ISO 8601, which has no need of the reader's time zone. */
static inline struct iccl_loss_time iccl_loss_time(uint64_t wall)
{
    struct iccl_loss_time time = {""};
    struct tm date;
    if (gmtime_r(&(time_t){(time_t)(wall / ICCL_SECOND)}, &date))
        strftime(time.text, sizeof time.text, "%FT%TZ", &date);
    return time;
}

#endif
