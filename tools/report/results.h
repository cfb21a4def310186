/* The result files of iccl-bench, which docs/benchmark.md describes. Any field may be absent. */
#ifndef ICCL_REPORT_RESULTS_H
#define ICCL_REPORT_RESULTS_H

#include <stdio.h>

#include "tools/common/fields.h"
#include "tools/report/wording.h"

/* Appends a file, with its `name` as "file". Returns NULL, or why it cannot be used. */
const char *results_load(json_t *results, const char *path, const char *name);
void results_summarise(const json_t *results, json_t *summary);

bool result_is(const json_t *result, const char *kind);
/* A row's figures out of place, or else in place. */
const json_t *result_timing(const json_t *row);
/* The codec or other setting that tells a row from those of its size; "" if none does. */
struct phrase result_variant(const json_t *result, const json_t *row);

/* page_results.c */
void page_results(FILE *out, const json_t *results);

#endif
