/* Small helpers for building messages and reading numbers. */
#ifndef ICCL_UTIL_TEXT_H
#define ICCL_UTIL_TEXT_H

#include <stdbool.h>
#include <stdint.h>

#include "common/util/macros.h"

/* Appends to the string in `buffer`, and cuts what does not fit. */
void iccl_text_append(char *buffer, size_t capacity, const char *format, ...) ICCL_PRINTF(3);

/* Cuts the spaces off its end, and returns what follows those at its start. */
char *iccl_text_trim(char *text);

/* False unless all of `text`, which may be NULL, is a decimal number from `low` to `high`. */
bool iccl_text_to_int(const char *text, int low, int high, int *value);

/* FNV-1a, continued from `hash`. Start from ICCL_HASH_SEED. Not cryptographic. */
#define ICCL_HASH_SEED UINT64_C(0xcbf29ce484222325)
uint64_t iccl_hash(uint64_t hash, const void *data, size_t bytes);

#endif
