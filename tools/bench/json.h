/* Numbers and text that jansson would refuse, and fields that may be absent. */
#ifndef ICCL_BENCH_JSON_H
#define ICCL_BENCH_JSON_H

#include <jansson.h>

#include "tools/common/fields.h"

/* Null unless it is finite. */
json_t *iccl_json_number(double value);
/* Null for NULL. Text that is not UTF-8, as a path may be, is replaced by a note. */
json_t *iccl_json_text(const char *text);
/* NaN if the field is absent or null, where number_of gives 0. */
double iccl_json_get_number(const json_t *object, const char *key);

#endif
