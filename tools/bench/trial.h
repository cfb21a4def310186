/*
 * One call on one side: its buffers, its check and its timing. Buffers are touched only through
 * infinicclMemcpy, so they may be on a device.
 */
#ifndef ICCL_BENCH_TRIAL_H
#define ICCL_BENCH_TRIAL_H

#include <stdint.h>

#include "tools/bench/side.h"

struct iccl_buffers {
    char *input, *output; /* calls in place use only `output` */
    bool device;          /* from infinicclMemAlloc, not malloc */
};

struct iccl_buffers iccl_buffers_make(size_t bytes, bool device);
void iccl_buffers_free(struct iccl_buffers *buffers);

/* Zeroed host memory; never NULL. */
void *iccl_bench_calloc(size_t count, size_t size);

struct iccl_trial {
    const struct iccl_side *side;
    struct iccl_bench_call call;
};

/* `call` with its pointers set to where this side wants them in `buffers`. */
struct iccl_trial iccl_trial_make(const struct iccl_side *side, struct iccl_bench_call call,
                                  const struct iccl_buffers *buffers);

/* Bytes in the whole buffer. */
size_t iccl_trial_bytes(const struct iccl_trial *trial);

/* Writes new input. All ranks must load and check equally often. */
void iccl_trial_load(const struct iccl_trial *trial);

/*
 * Collective. Makes one call on new input, and returns the wrong elements of all ranks. Each rank
 * that holds some says so on standard error.
 */
uint64_t iccl_trial_check(const struct iccl_trial *trial);

/* Collective. Microseconds a call on the slowest rank, over `calls` that follow `warmups` more. */
double iccl_trial_time(const struct iccl_trial *trial, int warmups, int calls, bool rotate_root);

#endif
