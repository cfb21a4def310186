#include "tools/info/output.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { COLUMNS_MAX = 16, TEXT_MAX = 4096, NUMBER_MAX = 24 };

json_t *iccl_info_text(const char *format, ...)
{
    char text[TEXT_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    json_t *string = json_string(text);
    for (char *at = text; *at && !string; at++)
        if (!isascii(*at))
            *at = '?';
    return string ? string : json_string(text);
}

static const char *spell(const json_t *cell, char number[NUMBER_MAX])
{
    if (json_is_boolean(cell))
        return json_is_true(cell) ? "yes" : "no";
    if (!json_is_integer(cell))
        return json_string_length(cell) ? json_string_value(cell) : "-";
    snprintf(number, NUMBER_MAX, "%" JSON_INTEGER_FORMAT, json_integer_value(cell));
    return number;
}

static void print_row(json_t *row, const size_t *widths, bool heading)
{
    const char *key;
    json_t *cell;
    size_t column = 0;
    json_object_foreach (row, key, cell) {
        char number[NUMBER_MAX];
        const char *text = heading ? key : spell(cell, number);
        for (const char *at = text; *at; at++)
            putchar(heading ? toupper(*at) : *at);
        if (++column < json_object_size(row))
            printf("%*s", (int)(widths[column - 1] + 2 - strlen(text)), "");
    }
    putchar('\n');
}

static void print_table(json_t *table)
{
    size_t widths[COLUMNS_MAX] = {0}, index;
    json_t *row, *cell;
    json_array_foreach (table, index, row) {
        const char *key;
        size_t *width = widths;
        json_object_foreach (row, key, cell) {
            char number[NUMBER_MAX];
            *width = iccl_max(*width, iccl_max(strlen(key), strlen(spell(cell, number))));
            width++;
        }
    }
    print_row(json_array_get(table, 0), widths, true);
    json_array_foreach (table, index, row)
        print_row(row, widths, false);
}

void iccl_info_print(json_t *report, bool as_json)
{
    if (as_json) {
        json_dumpf(report, stdout, JSON_INDENT(2));
        putchar('\n');
        return;
    }
    const char *name, *gap = "";
    json_t *table;
    json_object_foreach (report, name, table) {
        fputs(gap, stdout);
        print_table(table);
        gap = "\n";
    }
}
