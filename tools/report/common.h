/* Containers and wording for iccl-report. It exits if memory runs out. */
#ifndef ICCL_REPORT_COMMON_H
#define ICCL_REPORT_COMMON_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/util/clock.h"
#include "common/util/macros.h"
#include "tools/common/fields.h"
#include "tools/common/heap.h"

#define SECONDS(nanoseconds) ((nanoseconds) / ICCL_SECOND)

/* From keys that are hashes, and so never 0 in practice, to values of one size. */
struct map {
    size_t value_size, count, capacity;
    uint64_t *keys;
    char *values;
};

/* NULL if absent. Pointers last until the next map_add or map_remove. */
void *map_find(const struct map *map, uint64_t key);
/* Finds it, or adds it with zeroes. */
void *map_add(struct map *map, uint64_t key);
/* The key is present. */
void map_remove(struct map *map, uint64_t key);
void map_free(struct map *map);
uint64_t mix(uint64_t hash, uint64_t value);
uint64_t mix_text(uint64_t hash, const char *text);

/* Straight lines between points that rise in x. */
struct polyline {
    struct point {
        double x, y;
    } * points;
    size_t count;
};

/* Beyond its ends it goes on straight if `extend`, and is level otherwise. 0 without points. */
double polyline_at(const struct polyline *line, double x, bool extend);

/* Nanoseconds, in buckets 4% wide. */
#define HISTOGRAM_BUCKETS 768
struct histogram {
    uint64_t count, buckets[HISTOGRAM_BUCKETS];
};

void histogram_add(struct histogram *histogram, double value);
double histogram_median(const struct histogram *histogram);
/* A value that at most `count` reach; 0 if there are no more than that. */
double histogram_floor(const struct histogram *histogram, uint64_t count);

/* Makes `size` bytes from outside a string that JSON and a terminal can take. */
void tidy(char *text, size_t size);
json_t *tidy_string(const char *text);
/* Appends a string to a JSON array, unless it is there already. */
void say(json_t *array, const char *format, ...) ICCL_PRINTF(2);

/* Sorts objects by one of their numbers, the largest first. */
void sort_falling(json_t *array, const char *key);
json_t *whole(double value);

/* Returned by value, so that `.text` can be an argument of printf. */
struct words {
    char text[256];
};

/* Three digits and a prefix: "12.3 ms" from seconds, "4 KiB" from "B", "1.5 GB/s" from "B/s". */
struct words quantity(double value, const char *unit);
/* "1 rank", "1,024 ranks" */
struct words counted(double count, const char *noun);

/* At most "100%" */
struct words percent(double part, double all);
/* Of an array of strings: "a, b and c", or the first few "and 7 more". */
struct words listed(const json_t *array);

static inline void set_seconds(json_t *object, const char *key, double nanoseconds)
{
    json_object_set_new(object, key, json_real(SECONDS(nanoseconds)));
}

#endif
