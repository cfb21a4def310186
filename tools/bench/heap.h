/* Host memory whose lack ends the process. */
#ifndef ICCL_BENCH_HEAP_H
#define ICCL_BENCH_HEAP_H

#include "common/util/macros.h"

/* Zeroed host memory; never NULL. */
void *iccl_bench_calloc(size_t count, size_t size);

/* A string that lasts until the exit. */
char *iccl_bench_text(const char *format, ...) ICCL_PRINTF(1);

#endif
