/* The native backend's `inspect`, and its help for a vendor's library. */
#ifndef ICCL_NATIVE_DIAGNOSE_H
#define ICCL_NATIVE_DIAGNOSE_H

#include "backends/native/run.h"

infinicclResult_t iccl_native_inspect(struct iccl_backend *backend, const struct iccl_stall *stall);
void iccl_native_offer_late_diagnosis(struct iccl_native *native);

/* The rest serves that. It is used under the lock. */

#define ICCL_ASK_INTERVAL (500 * ICCL_MILLISECOND)
#define ICCL_WATCHED_RANKS_MAX 16                 /* up to which every rank is asked */
#define ICCL_TRACE_TIME (1500 * ICCL_MILLISECOND) /* for a rank's answer at the time-out */
#define ICCL_SILENT "does not answer, although its node does: it is stopped"

/* How a rank went away, as the end of a sentence; NULL if it has not been seen to. */
const char *iccl_native_gone(const struct iccl_native *native, int rank);
/* Where a rank was at some time after `since`. For another node, that takes a question first. */
bool iccl_native_sight(const struct iccl_native *native, int rank, uint64_t since,
                       struct iccl_status_report *report);
/* Blocks for a report from after `since`. False at the deadline, or if the rank is gone. */
bool iccl_native_await_report(const struct iccl_native *native, int rank, uint64_t since,
                              uint64_t deadline, struct iccl_status_report *report);

infinicclResult_t iccl_native_fail_gone(const struct iccl_native *native,
                                        const struct iccl_signature *signature, int rank,
                                        const char *fate);
/* A rank that cannot be reached is not blamed. */
infinicclResult_t iccl_native_fail_late(const struct iccl_native *native,
                                        const struct iccl_signature *signature, int rank,
                                        const char *verdict);

#endif
