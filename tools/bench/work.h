/* Computing beside the calls: as a disturbance, or to see how much of it they hide. */
#ifndef ICCL_BENCH_WORK_H
#define ICCL_BENCH_WORK_H

#include <jansson.h>

#include "tools/bench/trial.h"

/* Starts threads that stay busy, on this rank's CPUs, until the process ends. */
void iccl_work_load(int threads);

/*
 * Collective. Times the calls, computing that takes as long, and both at once in two threads.
 * Returns a new object.
 */
json_t *iccl_work_overlap(const struct iccl_trial *trial, int calls);

#endif
