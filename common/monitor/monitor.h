/* One sampler for each node: a thread in one of its ranks, which another replaces if that ends. */
#ifndef ICCL_MONITOR_H
#define ICCL_MONITOR_H

#include "common/settings/settings.h"
#include "common/trace/format.h"

/* Makes this process a candidate until it exits. The trace in `folder` is open. */
void iccl_monitor_start(const struct iccl_settings *settings, const char *folder,
                        const struct iccl_trace_header *who);

#endif
