/*
 * Writes this process's trace. Each thread fills a buffer of its own without a lock; what is in
 * them reaches the file ten times a second. Nothing here fails: trouble ends the trace, with one
 * warning.
 */
#ifndef ICCL_TRACE_H
#define ICCL_TRACE_H

#include <stdatomic.h>

#include "common/trace/format.h"
#include "common/util/clock.h"
#include "common/util/signature.h"

#pragma GCC visibility push(hidden) /* so that the test of a flag is one load */
extern atomic_bool iccl_trace_calls, iccl_trace_uses_counter;
#pragma GCC visibility pop

/* Whether calls and ranges are being recorded. Callers test it before all that takes a call. */
static inline bool iccl_tracing(void)
{
    return ICCL_UNLIKELY(atomic_load_explicit(&iccl_trace_calls, memory_order_relaxed));
}

/* The processor's counter takes a third of the time of the clock that the kernel makes from it. */
static inline uint64_t iccl_ticks(void)
{
#if defined(__x86_64__)
    if (atomic_load_explicit(&iccl_trace_uses_counter, memory_order_relaxed))
        return __builtin_ia32_rdtsc();
#endif
    return iccl_now();
}

/*
 * Makes `folder` and the file in it, from a header that says who this process is. Without `calls`
 * the file takes only samples and notes. At most once in a process, and again in a forked child.
 */
bool iccl_trace_open(const char *folder, struct iccl_trace_header header, bool calls);
bool iccl_trace_is_open(void);
/* Writes what all threads have recorded. */
void iccl_trace_flush(void);

/* Fills in comm->number and writes it. */
void iccl_trace_comm(struct iccl_trace_comm *comm);
void iccl_trace_comm_name(uint32_t number, const char *name);
void iccl_trace_loss(const struct iccl_loss *loss);
void iccl_trace_note(const char *format, ...) ICCL_PRINTF(1);

void iccl_trace_range(const char *name, size_t bytes);
void iccl_trace_range_end(void);
void iccl_trace_step(void);
void iccl_trace_call(uint32_t comm, const struct iccl_signature *signature, size_t bytes);
/* Ends all of this thread's calls, with what common/trace/meter.h has gathered. */
void iccl_trace_call_end(infinicclResult_t result);
/* In its place: the calls go on as `request`. */
void iccl_trace_post(uint64_t request);
/* These four are for any thread. A request has either a wait or a release. */
struct iccl_meter;
void iccl_trace_request_end(uint64_t request, infinicclResult_t result,
                            const struct iccl_meter *meter);
void iccl_trace_wait(uint64_t request);
void iccl_trace_wait_end(infinicclResult_t result);
void iccl_trace_release(uint64_t request);
void iccl_trace_sample(uint64_t ticks, const char *name, const char *unit, double value);

#endif
