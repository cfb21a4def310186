/* The native backend: shared memory inside a node, TCP or UCX between nodes. */
#ifndef ICCL_NATIVE_H
#define ICCL_NATIVE_H

#include "backends/backend.h"

iccl_backend_open iccl_native_open;

#endif
