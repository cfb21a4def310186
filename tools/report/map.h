/* A hash table, from keys that are hashes, and so never 0 in practice, to values of one size. */
#ifndef ICCL_REPORT_MAP_H
#define ICCL_REPORT_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts as zeros, but for `value_size`, which is at least 1. */
struct map {
    size_t value_size, count, capacity;
    uint64_t *keys;
    char *values;
};

/* NULL if absent. Pointers last until the next map_add or map_remove. */
void *map_find(const struct map *map, uint64_t key);
/* Finds it, or adds it with zeroes. */
void *map_add(struct map *map, uint64_t key);
/* For a map that is a set: adds the key, and returns whether it is new. */
bool map_insert(struct map *map, uint64_t key);
/* The value after this one in no particular order, the first after NULL, or NULL at the end. */
void *map_next(const struct map *map, const void *value);
/* The key is present. */
void map_remove(struct map *map, uint64_t key);
void map_free(struct map *map);
uint64_t mix(uint64_t hash, uint64_t value);
uint64_t mix_text(uint64_t hash, const char *text);

#endif
