#include "tools/report/map.h"

#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "tools/common/heap.h"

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

bool map_insert(struct map *map, uint64_t key)
{
    size_t before = map->count;
    map_add(map, key);
    return map->count > before;
}

void *map_next(const struct map *map, const void *value)
{
    size_t place = value ? (size_t)((const char *)value - map->values) / map->value_size + 1 : 0;
    while (place < map->capacity && !map->keys[place])
        place++;
    return place < map->capacity ? map->values + place * map->value_size : NULL;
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
