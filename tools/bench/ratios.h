/*
 * From runs of the grid to speed-ups. A run holds our time and one peer's for each cell, taken in
 * the same processes; docs/benchmark.md lists its fields.
 */
#ifndef ICCL_BENCH_RATIOS_H
#define ICCL_BENCH_RATIOS_H

#include <jansson.h>
#include <stdbool.h>

/*
 * Appends the runs of a JSON result to the array `runs`. Ends the process with a message that names
 * `source` if one is malformed, or cannot fairly be compared with the first.
 */
void iccl_ratios_add(json_t *runs, json_t *document, const char *source);

/* Prints one or more runs as Markdown, or as JSON on one line. */
void iccl_ratios_print(json_t *runs, bool as_json);

#endif
