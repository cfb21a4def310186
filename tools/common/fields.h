/* Fields of JSON objects. The object may be NULL, and a field absent or of another kind. */
#ifndef ICCL_TOOLS_FIELDS_H
#define ICCL_TOOLS_FIELDS_H

#include <jansson.h>
#include <stdbool.h>

/* Then these give 0, false, "" and NULL. */
static inline double number_of(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static inline bool flag_of(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static inline const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

/* Of an array under `key`. */
static inline size_t length_of(const json_t *object, const char *key)
{
    return json_array_size(json_object_get(object, key));
}

static inline json_t *item_of(const json_t *object, const char *key, size_t index)
{
    return json_array_get(json_object_get(object, key), index);
}

/* The array under `key`, which is added if it is absent. The object owns it. */
static inline json_t *array_at(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_array());
    return json_object_get(object, key);
}

#endif
