#include "common/util/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/util/text.h"

static _Thread_local char message[ICCL_MESSAGE_MAX];

void iccl_error_record(const char *format, ...)
{
    char text[ICCL_MESSAGE_MAX];
    const char *reason = strrchr(format, '%');
    const bool lacks_files = errno == EMFILE && reason && strcmp(reason, "%m") == 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (lacks_files)
        iccl_text_append(text, sizeof text, "; raise ulimit -n");
    memcpy(message, text, strlen(text) + 1);
}

const char *iccl_error_message(void)
{
    return message;
}
