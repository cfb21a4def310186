/* The built-in sources. Their argument is the folder that holds proc and sys: "" outside tests. */
#ifndef ICCL_MONITOR_SOURCES_H
#define ICCL_MONITOR_SOURCES_H

#include "infiniccl/monitor.h"

extern const infinicclMonitor iccl_source_cpu, iccl_source_mem, iccl_source_net, iccl_source_ib,
    iccl_source_amd_gpu, iccl_source_nvidia_gpu, iccl_source_nvidia_pcie;

#endif
