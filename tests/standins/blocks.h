/* The product's CUDA kernels, compiled for the CPU. */
#ifndef ICCL_TESTS_STANDIN_BLOCKS_H
#define ICCL_TESTS_STANDIN_BLOCKS_H

#include "devices/cuda/kernels/entries.h"

struct block_memory;

struct entry {
    const char *name;
    void (*run)(const struct iccl_kernel_call *call, struct block_memory *shared, unsigned x,
                unsigned y);
};

/* NULL if there is none of that name. */
const struct entry *entry_find(const char *name);
void entry_run(const struct entry *entry, const struct iccl_kernel_call *call, unsigned columns,
               unsigned rows);

#endif
