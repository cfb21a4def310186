#include "common/config/source.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>

void iccl_source_locate(const struct iccl_source *source, int line)
{
    iccl_error_record("%s:%d: %s", source->path, line, iccl_error_message());
}

void iccl_source_warn(const struct iccl_source *source, int line, const char *format, ...)
{
    if (!source->warnings)
        return;
    char text[ICCL_MESSAGE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(source->warnings, "%s:%d: warning: %s\n", source->path, line, text);
}

/* Edits between the starts of two words, whatever their case. A swap of neighbours is one. */
static size_t distance(const char *a, const char *b)
{
    enum { COMPARED = 40 };
    size_t rows = strnlen(a, COMPARED), columns = strnlen(b, COMPARED);
    size_t cost[COMPARED + 1][COMPARED + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i && j) {
                size_t change =
                    tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
                best = iccl_min(cost[i - 1][j - 1] + change,
                                1 + iccl_min(cost[i - 1][j], cost[i][j - 1]));
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = iccl_min(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

void iccl_nearest_offer(struct iccl_nearest *nearest, const char *spelling)
{
    size_t edits = distance(nearest->word, spelling);
    if (!nearest->best || edits < nearest->distance) {
        nearest->best = spelling;
        nearest->distance = edits;
    }
}
