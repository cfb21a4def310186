#include "common/util/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

static _Atomic enum iccl_log_level threshold = ICCL_LOG_WARN;

void iccl_log_set_level(enum iccl_log_level level)
{
    threshold = level;
}

void iccl_log(enum iccl_log_level level, const char *format, ...)
{
    static const char *const labels[] = {"error", "warning", "info", "debug"};
    if (level > threshold)
        return;
    char text[1024], line[sizeof text + 32];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    /* From glibc 2.37 fprintf writes in pieces, between which other ranks' lines would fall. */
    snprintf(line, sizeof line, "iccl: %s: %s\n", labels[level], text);
    fputs(line, stderr);
}
