#include "tools/report/wording.h"

#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "tools/common/heap.h"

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

struct phrase phrase_of(const char *format, ...)
{
    struct phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

struct phrase percent(double part, double all)
{
    double share = all > 0 ? fmin(100 * part / all, 100) : 0;
    return phrase_of(share < 0.05 || share >= 9.95 ? "%.0f%%" : "%.1f%%", share);
}

struct phrase listed(const json_t *array)
{
    struct phrase phrase = {""};
    size_t count = json_array_size(array), shown = count > 7 ? 6 : count;
    for (size_t i = 0; i < shown; i++)
        iccl_text_append(phrase.text, sizeof phrase.text, "%s%s",
                         !i              ? ""
                         : i + 1 < count ? ", "
                                         : " and ",
                         json_string_value(json_array_get(array, i)));
    if (shown < count)
        iccl_text_append(phrase.text, sizeof phrase.text, " and %zu more", count - shown);
    return phrase;
}

struct phrase quantity(double value, const char *unit)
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
    return phrase_of(fabs(value) >= 100 ? "%.0f%s%s%s" : "%.3g%s%s%s", value, tight ? "" : " ",
                     *prefix, unit);
}

struct phrase counted(double count, const char *noun)
{
    char digits[32];
    struct phrase phrase = {""};
    int length = snprintf(digits, sizeof digits, "%.0f", fmin(count, 1e18));
    for (int i = 0; i < length; i++)
        iccl_text_append(phrase.text, sizeof phrase.text, "%s%c",
                         i && (length - i) % 3 == 0 ? "," : "", digits[i]);
    if (*noun)
        iccl_text_append(phrase.text, sizeof phrase.text, " %s%s", noun, count == 1 ? "" : "s");
    return phrase;
}
