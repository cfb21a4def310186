#include "tools/common/result_file.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

/* The fields whose text may look like a number. */
static bool is_text(const char *key)
{
    static const char *const keys[] = {"cpus", "data", "from",    "host",  "library", "name",
                                       "peer", "to",   "profile", "value", NULL};
    for (const char *const *text = keys; *text; text++)
        if (strcmp(key, *text) == 0)
            return true;
    return false;
}

/* Returns a new reference. jansson limits the depth. */
static json_t *with_numbers(const char *key, json_t *value) /* NOLINT(misc-no-recursion) */
{
    const char *name;
    size_t index;
    json_t *item;
    json_object_foreach (value, name, item)
        json_object_set_new(value, name, with_numbers(name, item));
    json_array_foreach (value, index, item)
        json_array_set_new(value, index, with_numbers(key, item));

    json_t *number = json_is_string(value) && !is_text(key)
                         ? json_loads(json_string_value(value), JSON_DECODE_ANY, NULL)
                         : NULL;
    if (!json_is_number(number)) {
        json_decref(number);
        number = json_incref(value);
    }
    const double real = json_real_value(number);
    if (strcmp(key, "size") != 0 || real < 1 || real > 0x1p53 || real != floor(real))
        return number;
    json_decref(number);
    return json_integer((json_int_t)real);
}

json_t *result_file_load(const char *path, json_error_t *error)
{
    json_t *saved = json_load_file(path, 0, error), *result = with_numbers("", saved);
    json_decref(saved);
    return result;
}
