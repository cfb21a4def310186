#include "tools/bench/heap.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void *iccl_bench_calloc(size_t count, size_t size)
{
    void *memory = calloc(iccl_max(count, 1), size);
    if (!memory)
        errx(EXIT_FAILURE, "out of memory");
    return memory;
}

char *iccl_bench_text(const char *format, ...)
{
    static struct kept {
        struct kept *next;
        char *text;
    } * latest;
    struct kept *kept = iccl_bench_calloc(1, sizeof *kept);
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&kept->text, format, arguments) < 0)
        errx(EXIT_FAILURE, "out of memory");
    va_end(arguments);
    kept->next = latest;
    latest = kept;
    return kept->text;
}
