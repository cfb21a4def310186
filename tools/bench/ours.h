/* libinfiniccl as a side. A process opens it once. */
#ifndef ICCL_BENCH_OURS_H
#define ICCL_BENCH_OURS_H

#include "tools/bench/side.h"

/* Ends the process if a call of the library failed. */
#define ICCL_MUST(call) iccl_ours_check(call, #call)
void iccl_ours_check(infinicclResult_t result, const char *call);

/* Joins the launcher's job or, given a `host`, forms a communicator of that side's ranks. */
void iccl_ours_open(struct iccl_side *side, const struct iccl_side *host);

bool iccl_ours_has_device(void);

#endif
