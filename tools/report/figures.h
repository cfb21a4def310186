/* Numbers on their way into the report's JSON. */
#ifndef ICCL_REPORT_FIGURES_H
#define ICCL_REPORT_FIGURES_H

#include "common/util/clock.h"
#include "tools/common/fields.h"

#define SECONDS(nanoseconds) ((nanoseconds) / ICCL_SECOND)

static inline void set_seconds(json_t *object, const char *key, double nanoseconds)
{
    json_object_set_new(object, key, json_real(SECONDS(nanoseconds)));
}

/* Rounds to an integer. */
json_t *whole(double value);

/* Sorts objects by one of their numbers, the largest first. */
void sort_falling(json_t *array, const char *key);

#endif
