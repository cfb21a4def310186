/* What a fuzz target provides, for driver.c and for libFuzzer. */
#ifndef ICCL_TESTS_FUZZ_H
#define ICCL_TESTS_FUZZ_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define FUZZ_INPUT_MAX 4096

/* Returns 0, and aborts if a property does not hold. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/*
 * Writes valid input number `index`, of FUZZ_INPUT_MAX bytes at most, and returns its size.
 * Returns 0 when there are no more.
 */
size_t fuzz_sample(size_t index, uint8_t *data);

#define FUZZ_REQUIRE(condition)                                                 \
    do {                                                                        \
        if (!(condition)) {                                                     \
            fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition); \
            abort();                                                            \
        }                                                                       \
    } while (0)

#endif
