/* Text for people to read. */
#ifndef ICCL_REPORT_WORDING_H
#define ICCL_REPORT_WORDING_H

#include <jansson.h>

#include "common/util/macros.h"

/* Makes `size` bytes from outside a string that JSON and a terminal can take. */
void tidy(char *text, size_t size);
json_t *tidy_string(const char *text);
/* Appends a string to a JSON array, unless it is there already. */
void say(json_t *array, const char *format, ...) ICCL_PRINTF(2);

/* Returned by value, so that `.text` can be an argument of printf. */
struct phrase {
    char text[256];
};

/* Cuts what does not fit. */
struct phrase phrase_of(const char *format, ...) ICCL_PRINTF(1);

/* Three digits and a prefix: "12.3 ms" from seconds, "4 KiB" from "B", "1.5 GB/s" from "B/s". */
struct phrase quantity(double value, const char *unit);
/* "1 rank", "1,024 ranks" */
struct phrase counted(double count, const char *noun);

/* At most "100%" */
struct phrase percent(double part, double all);
/* Of an array of strings: "a, b and c", or the first few "and 7 more". */
struct phrase listed(const json_t *array);

#endif
