/* Private to the tracer: a thread's buffer, which events.c fills and file.c empties. */
#ifndef ICCL_TRACE_LANE_H
#define ICCL_TRACE_LANE_H

#include "common/trace/meter.h"

struct iccl_lane_buffer {
    _Atomic size_t used; /* by whole events */
    uint64_t time;       /* of the latest event */
    unsigned depth;      /* of open ranges */
    bool in_call;
    struct iccl_meter meter;
    const char *named_algorithm; /* the one that is in its slot */

    /* Under the file's lock. */
    size_t written;
    uint16_t number;
    bool taken;

    char names[ICCL_TRACE_SLOTS][ICCL_TRACE_NAME_MAX];
    unsigned char events[ICCL_TRACE_CHUNK_MAX];
};

/* Of the first `length` bytes of `name`, those that end with a whole UTF-8 character. */
static inline size_t iccl_trace_name_cut(const char *name, size_t length)
{
    while (length && (name[length] & 0xc0) == 0x80)
        length--;
    return length;
}

/* NULL if there is none to be had. A lane that a thread has given back goes to the next. */
struct iccl_lane_buffer *iccl_lane_take(void);
void iccl_lane_give_back(struct iccl_lane_buffer *lane);
/* For the lane's own thread: writes its events, and makes all of its room free. */
void iccl_lane_drain(struct iccl_lane_buffer *lane);

#endif
