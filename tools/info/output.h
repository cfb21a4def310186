/* A report is a JSON object of tables, and a table is an array of objects with the same keys. */
#ifndef ICCL_INFO_OUTPUT_H
#define ICCL_INFO_OUTPUT_H

#include <jansson.h>
#include <stdbool.h>

#include "common/util/macros.h"
#include "tools/common/fields.h"

/* A JSON string. Text that is not UTF-8, as a path may be, has '?' for each byte beyond ASCII. */
json_t *iccl_info_text(const char *format, ...) ICCL_PRINTF(1);

void iccl_info_print(json_t *report, bool as_json);

#endif
