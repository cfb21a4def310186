/* Host memory whose lack ends the program. For one thread. */
#ifndef ICCL_TOOLS_HEAP_H
#define ICCL_TOOLS_HEAP_H

#include <stdarg.h>
#include <stdio.h>

#include "common/util/macros.h"

/* The caller frees these. A `count` of 0 is fine. */
void *zeroed(size_t count, size_t size);
char *copy_of(const char *text);
/* For an array that only this has grown: makes room for one more, and zeroes it. */
void *grow(void *array, size_t count, size_t size);
#define APPEND(array, count) \
    ((array) = grow(array, count, sizeof *(array)), &(array)[(count)++]) /* NOLINT */

/* These last until the exit. A block starts zeroed. */
void *lasting_block(size_t bytes);
char *lasting_text(const char *format, ...) ICCL_PRINTF(1);
char *lasting_vtext(const char *format, va_list arguments);

/* Lasting text that is written piece by piece. */
struct draft {
    FILE *out;
    char *text;
    size_t bytes;
};
FILE *draft_open(struct draft *draft);
char *draft_close(struct draft *draft);

#endif
