/* The former names of tools/common/heap.h. */
#ifndef ICCL_BENCH_HEAP_H
#define ICCL_BENCH_HEAP_H

#include "tools/common/heap.h"

#define iccl_bench_calloc zeroed
#define iccl_bench_text lasting_text

#endif
