/*
 * One call on one side: its buffers, its check and its timing. Buffers are touched only through
 * infinicclMemcpy, so they may be on a device.
 */
#ifndef ICCL_BENCH_TRIAL_H
#define ICCL_BENCH_TRIAL_H

#include <stdint.h>

#include "tools/bench/side.h"
#include "tools/common/heap.h"

struct iccl_buffers {
    char *input, *output; /* calls in place use only `output` */
    bool device;          /* from infinicclMemAlloc, not malloc */
};

struct iccl_buffers iccl_buffers_make(size_t bytes, bool device);
void iccl_buffers_free(struct iccl_buffers *buffers);

/* Collective. */
double iccl_bench_largest(const struct iccl_side *side, double mine);

struct iccl_trial {
    const struct iccl_side *side;
    struct iccl_bench_call call;
};

/* `call` with its pointers set to where this side wants them in `buffers`. */
struct iccl_trial iccl_trial_make(const struct iccl_side *side, struct iccl_bench_call call,
                                  const struct iccl_buffers *buffers);

/* Bytes in the whole buffer. */
size_t iccl_trial_bytes(const struct iccl_trial *trial);

/* Elements that a rank puts in. */
size_t iccl_trial_input_count(const struct iccl_trial *trial, int rank);

/* A stretch of this rank's output, and where it comes from. The parts lie end to end. */
struct iccl_trial_part {
    char *start;
    size_t count;
    int source;   /* a rank, or ICCL_PATTERN_REDUCED */
    size_t first; /* index in the source's input */
};

int iccl_trial_parts(const struct iccl_trial *trial);
struct iccl_trial_part iccl_trial_part(const struct iccl_trial *trial, int index);

/* Writes new input. All ranks must load and check equally often. */
void iccl_trial_load(const struct iccl_trial *trial);

/*
 * Collective. Makes one call on new input, and returns the wrong elements of all ranks. Each rank
 * that holds some says so on standard error.
 */
uint64_t iccl_trial_check(const struct iccl_trial *trial);

/* Collective. The end of a check that found `wrong` elements here. `remark` ends the message. */
uint64_t iccl_trial_tally(const struct iccl_trial *trial, uint64_t wrong, const char *remark);

/* Collective. Makes the call so many times, and waits for the last. */
void iccl_trial_repeat(const struct iccl_trial *trial, int calls);

/* Collective. Microseconds a call on the slowest rank, over `calls` that follow `warmups` more. */
double iccl_trial_time(const struct iccl_trial *trial, int warmups, int calls, bool rotate_root);

#endif
