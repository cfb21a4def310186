/* Result documents on their way out, and the line that shows progress until then. */
#ifndef ICCL_BENCH_RESULTS_H
#define ICCL_BENCH_RESULTS_H

#include "tools/bench/json.h"
#include "tools/bench/options.h"

/* The value of an ICCL_ variable, or `fallback` if that is unset or empty. */
const char *iccl_results_setting(const char *variable, const char *fallback);

/* Collective. A new document with the fields that every kind has. */
json_t *iccl_results_begin(const struct iccl_side *side, const char *kind);

/* Whether --output can tell the format from the name; and whether its files can be made. */
infinicclResult_t iccl_results_check_name(const char *path, bool allow_csv);
infinicclResult_t iccl_results_check_folders(const struct iccl_bench_options *options);

/* The file is replaced whole or not at all. */
infinicclResult_t iccl_results_save(const char *path, void (*print)(FILE *, const void *),
                                    const void *data);

/* Serves --json, --csv and --output. */
infinicclResult_t iccl_results_write(const struct iccl_bench_options *options,
                                     const json_t *document);

/* One line on standard error, if that is a terminal. It must be cleared before other output. */
void iccl_progress_show(size_t done, size_t total, const char *format, ...) ICCL_PRINTF(3);
void iccl_progress_clear(void);

#endif
