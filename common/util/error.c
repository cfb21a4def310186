#include "common/util/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[ICCL_MESSAGE_MAX];

void iccl_error_record(const char *format, ...)
{
    char text[ICCL_MESSAGE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
}

const char *iccl_error_message(void)
{
    return message;
}
