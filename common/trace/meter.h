/*
 * Where the time of this thread's current call goes. Each hook is one branch when profiling is off.
 * What is neither waiting, reducing nor the codec counts as moving.
 */
#ifndef ICCL_TRACE_METER_H
#define ICCL_TRACE_METER_H

#include "common/trace/trace.h"

enum iccl_phase { ICCL_PHASE_WAIT, ICCL_PHASE_REDUCE, ICCL_PHASE_CODEC, ICCL_PHASES };

struct iccl_meter {
    uint64_t ticks[ICCL_PHASES], wire;
    uint64_t pieces, piece_bytes, timed_bytes;
    const char *algorithm;
};

/* Exchanges this thread's meter with `other`: before and after work for another call. */
void iccl_meter_swap(struct iccl_meter *other);
void iccl_meter_merge(struct iccl_meter *sum, const struct iccl_meter *part);

static inline bool iccl_meter_is_empty(const struct iccl_meter *meter)
{
    return !meter->ticks[ICCL_PHASE_CODEC] && !meter->wire && !meter->pieces && !meter->algorithm;
}

/* These five are for the hooks below, and for callers that have tested iccl_tracing(). */
void iccl_meter_add(enum iccl_phase phase, uint64_t ticks);
void iccl_meter_add_wire(size_t bytes);
uint64_t iccl_meter_begin_piece(size_t bytes);
void iccl_meter_end_piece(uint64_t since, size_t bytes);
/* `name` lasts as long as the process. */
void iccl_meter_name_algorithm(const char *name);

/* uint64_t since = iccl_meter_start(); ...; iccl_meter_stop(ICCL_PHASE_CODEC, since); */
static inline uint64_t iccl_meter_start(void)
{
    return iccl_tracing() ? iccl_ticks() : 0;
}

static inline void iccl_meter_stop(enum iccl_phase phase, uint64_t since)
{
    if (ICCL_UNLIKELY(since))
        iccl_meter_add(phase, iccl_ticks() - since);
}

/* The same around a reduction kernel. Its pieces are short, so only a sample of them is timed. */
static inline uint64_t iccl_meter_start_reducing(size_t bytes)
{
    return iccl_tracing() ? iccl_meter_begin_piece(bytes) : 0;
}

static inline void iccl_meter_stop_reducing(uint64_t since, size_t bytes)
{
    if (ICCL_UNLIKELY(since))
        iccl_meter_end_piece(since, bytes);
}

/* Bytes handed to the network for another node. */
static inline void iccl_meter_wire(size_t bytes)
{
    if (iccl_tracing())
        iccl_meter_add_wire(bytes);
}

#endif
