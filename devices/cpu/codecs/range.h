/* The range of a buffer of floats, from which `rel` takes its bound. */
#ifndef ICCL_CODECS_RANGE_H
#define ICCL_CODECS_RANGE_H

#include "common/util/types.h"

/* Of the values below ICCL_FLOATS_HUGE; 0 if there are none. */
double iccl_floats_range(infinicclDataType_t type, const void *data, size_t count);

#endif
