/* libinfiniccl as a side. A process opens it once. */
#ifndef ICCL_BENCH_OURS_H
#define ICCL_BENCH_OURS_H

#include "common/util/error.h"
#include "tools/bench/side.h"

/* Ends the process if a call of the library failed. */
#define ICCL_MUST(call) iccl_ours_check(call, #call)
void iccl_ours_check(infinicclResult_t result, const char *call);

/* Joins the launcher's job or, given a `host`, forms a communicator of that side's ranks. */
void iccl_ours_open(struct iccl_side *side, const struct iccl_side *host);

/* The call as a request. The wait includes its stream. */
infinicclRequest_t iccl_ours_post(const struct iccl_bench_call *call);
void iccl_ours_wait(infinicclRequest_t request);

/* `memory` is an enum iccl_bench_memory. */
bool iccl_ours_uses_device(int memory);
infinicclComm_t iccl_ours_comm(void);

/* Collective. Closes the side once every rank has printed what it has to, and returns `status`. */
int iccl_ours_finish(const struct iccl_side *side, int status);

/* Collective. If `result` is a failure anywhere, one rank prints its message and all exit. */
void iccl_ours_agree(const struct iccl_side *side, infinicclResult_t result, int status);

#endif
