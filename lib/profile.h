/* Turns the profile and the monitor on, and records communicators and their calls. */
#ifndef ICCL_PROFILE_H
#define ICCL_PROFILE_H

#include "common/settings/settings.h"
#include "common/trace/trace.h"
#include "lib/comm.h"

/* The first settings that ask for a profile or a monitor start them, for the rest of the process.
 */
void iccl_profile_start(const struct iccl_settings *settings);

/* The rest is for callers that have tested iccl_tracing(). `since` is in ticks. */
void iccl_profile_comm(struct iccl_comm *comm, uint64_t since);
/* Before iccl_comm_start. iccl_trace_call_end ends them. */
void iccl_profile_calls(const struct iccl_comm *comm, const struct iccl_call *calls, int count);

#endif
