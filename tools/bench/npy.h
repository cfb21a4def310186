/* Where the elements of a data file lie: after a NumPy header, or as the user says. */
#ifndef ICCL_BENCH_NPY_H
#define ICCL_BENCH_NPY_H

#include <stdbool.h>

#include "common/util/error.h"
#include "infiniccl/infiniccl.h"

#define ICCL_NPY_HEADER_MAX 4096

struct iccl_data_file {
    char *path;
    infinicclDataType_t type;
    size_t header, count; /* bytes before the elements; elements */
    bool big_endian;
};

bool iccl_npy_has_magic(const char *start, size_t bytes);

/* Fills in all but the path. `start` holds the file's first `bytes`, and then a NUL. */
infinicclResult_t iccl_npy_parse(const char *start, size_t bytes, struct iccl_data_file *file);

#endif
