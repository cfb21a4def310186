/*
 * The check for data that is not the exact pattern, or for a codec: the output may be off by
 * rounding and by the codec's bound, and how far it is off gets measured.
 */
#ifndef ICCL_BENCH_STUDY_H
#define ICCL_BENCH_STUDY_H

#include <jansson.h>

#include "tools/bench/reference.h"

struct iccl_study {
    struct iccl_reference reference;
    double range; /* of the inputs of all ranks */
};

/* Collective. Loads the input of a trial that is out of place; if `checked`, makes its reference.
 */
struct iccl_study iccl_study_begin(const struct iccl_data *data, const struct iccl_trial *trial,
                                   bool checked);
void iccl_study_end(struct iccl_study *study);

/* The error that a value of the `compress` setting allows: 0 for none, infinite without a bound. */
double iccl_study_bound(const struct iccl_study *study, const struct iccl_trial *trial,
                        const char *codec);

/*
 * Collective. Makes one call, and returns the wrong elements of all ranks. Unless `metrics` is
 * NULL, it gets a new object.
 */
uint64_t iccl_study_check(const struct iccl_study *study, const struct iccl_trial *trial,
                          const char *codec, json_t **metrics);

#endif
