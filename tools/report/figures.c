#include "tools/report/figures.h"

#include <math.h>
#include <stdlib.h>

#include "tools/common/heap.h"

json_t *whole(double value)
{
    return json_integer(llround(fmin(value, 9e18)));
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
