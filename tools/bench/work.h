/* Computing beside the calls: as a disturbance, or to see how much of it they hide. */
#ifndef ICCL_BENCH_WORK_H
#define ICCL_BENCH_WORK_H

#include <jansson.h>

#include "tools/bench/trial.h"

/* Starts threads that stay busy, on this rank's CPUs, until the process ends. */
void iccl_work_load(int threads);

/*
 * Collective. Times the call as a request, computing that takes as long, and that computing between
 * the request's start and its wait, all on this thread. Returns a new object.
 */
json_t *iccl_work_overlap(const struct iccl_trial *trial, int calls, int least_batches);
/* After it: the trial that does the last of these, for checking. */
struct iccl_trial iccl_work_overlapped(const struct iccl_trial *trial);

#endif
