/* InfiniCCL: collective communication. This header brings in the whole API. */
#ifndef INFINICCL_H
#define INFINICCL_H

#include "comm.h"
#include "data_type.h"
#include "return_status.h"

#define INFINICCL_MAJOR 0
#define INFINICCL_MINOR 2
#define INFINICCL_PATCH 0
/* What infinicclGetVersion reports for the release that these headers belong to. */
#define INFINICCL_VERSION_CODE (INFINICCL_MAJOR * 10000 + INFINICCL_MINOR * 100 + INFINICCL_PATCH)

#endif
