/* Where the ranks of a run are. */
#ifndef ICCL_BENCH_PLACES_H
#define ICCL_BENCH_PLACES_H

#include <jansson.h>

#include "tools/bench/side.h"

/* Collective. A new array with {"host": "n1", "cpus": "0-3,8"} for each rank. */
json_t *iccl_places_gather(const struct iccl_side *side);

#endif
