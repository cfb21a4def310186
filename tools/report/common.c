#include "tools/report/common.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"

#define BUCKETS_PER_DOUBLING 16

static size_t place_of(const struct map *map, uint64_t key)
{
    size_t place = key & (map->capacity - 1);
    while (map->keys[place] && map->keys[place] != key)
        place = (place + 1) & (map->capacity - 1);
    return place;
}

void *map_find(const struct map *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    size_t place = place_of(map, key);
    return map->keys[place] ? map->values + place * map->value_size : NULL;
}

static void enlarge(struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 16;
    map->keys = zeroed(map->capacity, sizeof *map->keys);
    map->values = zeroed(map->capacity, map->value_size);
    for (size_t i = 0; i < old.capacity; i++) {
        if (!old.keys[i])
            continue;
        size_t place = place_of(map, old.keys[i]);
        map->keys[place] = old.keys[i];
        memcpy(map->values + place * map->value_size, old.values + i * old.value_size,
               old.value_size);
    }
    map_free(&old);
}

void *map_add(struct map *map, uint64_t key)
{
    if (2 * map->count >= map->capacity)
        enlarge(map);
    size_t place = place_of(map, key);
    map->count += !map->keys[place];
    map->keys[place] = key;
    return map->values + place * map->value_size;
}

void map_remove(struct map *map, uint64_t key)
{
    size_t mask = map->capacity - 1, size = map->value_size, hole = place_of(map, key);
    for (size_t at = (hole + 1) & mask; map->keys[at]; at = (at + 1) & mask) {
        /* A key whose search passes the hole would be lost behind it. */
        if (((at - map->keys[at]) & mask) < ((at - hole) & mask))
            continue;
        map->keys[hole] = map->keys[at];
        memcpy(map->values + hole * size, map->values + at * size, size);
        hole = at;
    }
    map->keys[hole] = 0;
    memset(map->values + hole * size, 0, size);
    map->count--;
}

void map_free(struct map *map)
{
    free(map->keys);
    free(map->values);
    *map = (struct map){.value_size = map->value_size};
}

uint64_t mix(uint64_t hash, uint64_t value)
{
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash * golden + value + 1) * golden;
    hash = (hash ^ hash >> 32) * golden;
    return hash ^ hash >> 29;
}

uint64_t mix_text(uint64_t hash, const char *text)
{
    return mix(hash, iccl_hash(ICCL_HASH_SEED, text, strlen(text)));
}

double polyline_at(const struct polyline *line, double x, bool extend)
{
    if (line->count < 2)
        return line->count ? line->points->y : 0;
    size_t low = 0, high = line->count - 1;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(line->points[middle].x <= x ? &low : &high) = middle;
    }
    const struct point *a = &line->points[low], *b = &line->points[high];
    double share = (x - a->x) / (b->x - a->x);
    return a->y + (b->y - a->y) * (extend ? share : fmax(0, fmin(share, 1)));
}

void histogram_add(struct histogram *histogram, double value)
{
    double bucket = value > 1 ? log2(value) * BUCKETS_PER_DOUBLING : 0;
    histogram->buckets[bucket < HISTOGRAM_BUCKETS ? (size_t)bucket : HISTOGRAM_BUCKETS - 1]++;
    histogram->count++;
}

/* The highest bucket that, with those above it, holds more than `count`; -1 if none does. */
static int bucket_past(const struct histogram *histogram, uint64_t count)
{
    int bucket = HISTOGRAM_BUCKETS - 1;
    for (uint64_t seen = 0; bucket >= 0 && (seen += histogram->buckets[bucket]) <= count;)
        bucket--;
    return bucket;
}

double histogram_median(const struct histogram *histogram)
{
    return exp2((bucket_past(histogram, histogram->count / 2) + 0.5) / BUCKETS_PER_DOUBLING);
}

double histogram_floor(const struct histogram *histogram, uint64_t count)
{
    int bucket = bucket_past(histogram, count);
    return bucket < 0 ? 0 : exp2((bucket + 1.0) / BUCKETS_PER_DOUBLING);
}

void tidy(char *text, size_t size)
{
    text[size - 1] = '\0';
    json_t *valid = json_string(text);
    for (unsigned char *at = (unsigned char *)text; *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0) /* a terminal obeys these too */
            at[0] = at[1] = '?';
        if ((*at < ' ' && *at != '\t') || *at == 0x7f || (*at > 0x7f && !valid))
            *at = '?';
    }
    json_decref(valid);
}

json_t *tidy_string(const char *text)
{
    char *copy = copy_of(text);
    tidy(copy, strlen(copy) + 1);
    json_t *string = json_string(copy);
    free(copy);
    return string;
}

void say(json_t *array, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    tidy(text, sizeof text);
    for (size_t i = 0; i < json_array_size(array); i++)
        if (strcmp(json_string_value(json_array_get(array, i)), text) == 0)
            return;
    json_array_append_new(array, json_string(text));
}

static int by_falling(const void *a, const void *b, void *key)
{
    double left = number_of(*(json_t *const *)a, key), right = number_of(*(json_t *const *)b, key);
    return (left < right) - (left > right);
}

void sort_falling(json_t *array, const char *key)
{
    size_t count = json_array_size(array);
    json_t **items = (json_t **)zeroed(count, sizeof(json_t *));
    for (size_t i = 0; i < count; i++)
        items[i] = json_incref(json_array_get(array, i));
    qsort_r((void *)items, count, sizeof(json_t *), by_falling, (void *)key);
    for (size_t i = 0; i < count; i++)
        json_array_set_new(array, i, items[i]);
    free((void *)items);
}

json_t *whole(double value)
{
    return json_integer(llround(fmin(value, 9e18)));
}

struct words percent(double part, double all)
{
    struct words words;
    double share = all > 0 ? fmin(100 * part / all, 100) : 0;
    snprintf(words.text, sizeof words.text, share < 0.05 || share >= 9.95 ? "%.0f%%" : "%.1f%%",
             share);
    return words;
}

struct words listed(const json_t *array)
{
    struct words words = {""};
    size_t count = json_array_size(array), shown = count > 7 ? 6 : count;
    for (size_t i = 0; i < shown; i++)
        iccl_text_append(words.text, sizeof words.text, "%s%s",
                         !i              ? ""
                         : i + 1 < count ? ", "
                                         : " and ",
                         json_string_value(json_array_get(array, i)));
    if (shown < count)
        iccl_text_append(words.text, sizeof words.text, " and %zu more", count - shown);
    return words;
}

struct words quantity(double value, const char *unit)
{
    static const char *const small[] = {"", "m", "µ", "n", NULL};
    static const char *const binary[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi", NULL};
    static const char *const decimal[] = {"", "k", "M", "G", "T", "P", NULL};
    bool bytes = strcmp(unit, "B") == 0, tight = !*unit || strchr("%/", *unit);
    const char *const *prefix = bytes ? binary : decimal;
    if (strcmp(unit, "s") == 0)
        for (prefix = small; value != 0 && fabs(value) < 0.9995 && prefix[1]; prefix++)
            value *= 1000;
    else
        for (; fabs(value) >= (bytes ? 1023.5 : 999.5) && prefix[1]; prefix++)
            value /= bytes ? 1024 : 1000;
    struct words words;
    snprintf(words.text, sizeof words.text, fabs(value) >= 100 ? "%.0f%s%s%s" : "%.3g%s%s%s", value,
             tight ? "" : " ", *prefix, unit);
    return words;
}

struct words counted(double count, const char *noun)
{
    char digits[32];
    struct words words = {""};
    int length = snprintf(digits, sizeof digits, "%.0f", fmin(count, 1e18));
    for (int i = 0; i < length; i++)
        iccl_text_append(words.text, sizeof words.text, "%s%c",
                         i && (length - i) % 3 == 0 ? "," : "", digits[i]);
    if (*noun)
        iccl_text_append(words.text, sizeof words.text, " %s%s", noun, count == 1 ? "" : "s");
    return words;
}
