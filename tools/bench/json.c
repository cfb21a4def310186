#include "tools/bench/json.h"

#include <math.h>

json_t *iccl_json_number(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *iccl_json_text(const char *text)
{
    json_t *string = text ? json_string(text) : json_null();
    return string ? string : json_string("(not UTF-8)");
}

double iccl_json_get_number(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}
