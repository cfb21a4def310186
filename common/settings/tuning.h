/* The sizes at which the native backend changes algorithm, and a site's file of them. */
#ifndef ICCL_SETTINGS_TUNING_H
#define ICCL_SETTINGS_TUNING_H

#include "common/util/error.h"

#define ICCL_TUNING_FORMAT 1

/* In bytes. The table says what each means. */
struct iccl_tuning {
    size_t replicate, shallow, least_shard, shard, wave, direct_bcast, message;
};

extern const struct iccl_tuning iccl_default_tuning;

struct iccl_threshold {
    const char *name, *help;
    size_t offset;
    size_t least, most; /* within these, a plan fits its scratch memory and its parcels */
};

#define ICCL_THRESHOLDS 7
extern const struct iccl_threshold iccl_thresholds[ICCL_THRESHOLDS];

static inline size_t *iccl_threshold_in(const struct iccl_threshold *threshold,
                                        struct iccl_tuning *tuning)
{
    return (size_t *)((char *)tuning + threshold->offset);
}

/* Sets the thresholds that the file names. A fault is InvalidArgument, with file and line. */
infinicclResult_t iccl_tuning_read(const char *path, struct iccl_tuning *tuning);

#endif
