/* How far the outputs of all ranks are from their reference. */
#ifndef ICCL_BENCH_METRICS_H
#define ICCL_BENCH_METRICS_H

#include <jansson.h>

#include "common/util/error.h"
#include "tools/bench/side.h"

#define ICCL_METRICS_BUILT_IN 12

/* Adds the metric of a plugin, of which there may be ICCL_BENCH_LIST_MAX, to every measurement. */
infinicclResult_t iccl_metrics_load(const char *path);

/* Of the built-in metrics and then the plugins'; NULL past the last. */
const char *iccl_metric_name(int index);

/* Collective. The largest finite value less the smallest, over all ranks; 0 if there is none. */
double iccl_metrics_range(const struct iccl_side *side, double least, double most);

/*
 * Collective. A new object with every metric; one that is not finite is null. The references are
 * finite. `result` is overwritten.
 */
json_t *iccl_metrics_measure(const struct iccl_side *side, const double *reference, double *result,
                             size_t count);

#endif
