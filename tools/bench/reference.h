/*
 * What a rank's output should be, worked out from all ranks' inputs in wider arithmetic and without
 * the library's help.
 */
#ifndef ICCL_BENCH_REFERENCE_H
#define ICCL_BENCH_REFERENCE_H

#include "tools/bench/data.h"

struct iccl_reference {
    size_t count;
    double *values;
    double *slack; /* for a float reduction: what rounding in some order may add; else NULL */
    char *bits;    /* otherwise: the output itself */
};

struct iccl_reference iccl_reference_make(const struct iccl_data *data,
                                          const struct iccl_trial *trial);
void iccl_reference_free(struct iccl_reference *reference);

/* Element `index` of host memory. */
long double iccl_element_value(infinicclDataType_t type, const void *elements, size_t index);

#endif
