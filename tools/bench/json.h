/* Numbers and text that jansson would refuse, and fields that may be absent. */
#ifndef ICCL_BENCH_JSON_H
#define ICCL_BENCH_JSON_H

#include <jansson.h>

/* Null unless it is finite. */
json_t *iccl_json_number(double value);
/* Null for NULL. Text that is not UTF-8, as a path may be, is replaced by a note. */
json_t *iccl_json_text(const char *text);
/* "" or NaN if the field is absent or null. */
const char *iccl_json_get_text(const json_t *object, const char *key);
double iccl_json_get_number(const json_t *object, const char *key);

#endif
