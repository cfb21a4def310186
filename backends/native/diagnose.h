/* The native backend's `inspect`, and its help for a vendor's library. */
#ifndef ICCL_NATIVE_DIAGNOSE_H
#define ICCL_NATIVE_DIAGNOSE_H

#include "backends/native/run.h"

infinicclResult_t iccl_native_inspect(struct iccl_backend *backend, const struct iccl_stall *stall);
void iccl_native_offer_late_diagnosis(struct iccl_native *native);

#endif
