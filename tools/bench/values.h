/* Values as users type them, on the command line or in bench.yaml. A refusal quotes the text. */
#ifndef ICCL_BENCH_VALUES_H
#define ICCL_BENCH_VALUES_H

#include "common/util/error.h"

#define ICCL_BENCH_ALL (-1) /* every type, op or root in turn */

infinicclResult_t iccl_value_int(const char *text, int low, int high, int *value);

/* Bytes, with an optional K, M or G. */
infinicclResult_t iccl_value_size(const char *text, size_t *size);

/* GB/s, or bits a second with the unit Mbit or Gbit. The result is in GB/s. */
infinicclResult_t iccl_value_bandwidth(const char *text, double *bandwidth);

enum iccl_bench_memory { ICCL_MEMORY_AUTO, ICCL_MEMORY_HOST, ICCL_MEMORY_DEVICE };

enum iccl_names {
    ICCL_NAMES_COLLECTIVE,
    ICCL_NAMES_GRID, /* a collective that is compared with MPI */
    ICCL_NAMES_TYPE,
    ICCL_NAMES_TYPES, /* a type, or "all" */
    ICCL_NAMES_OPS,   /* an op, or "all" */
    ICCL_NAMES_MEMORY,
    ICCL_NAMES_SHAPE,
    ICCL_NAMES_ORDER,    /* 1 for big-endian */
    ICCL_NAMES_LAUNCHER, /* enum iccl_campaign_launcher */
    ICCL_NAMES_SWITCH,   /* odd for yes */
};

/* The enumerator that `text` names in any letter case, or ICCL_BENCH_ALL. */
infinicclResult_t iccl_value_name(enum iccl_names names, const char *text, int *index);

#endif
