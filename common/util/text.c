#include "common/util/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void iccl_text_append(char *buffer, size_t capacity, const char *format, ...)
{
    size_t used = strlen(buffer);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(buffer + used, capacity - used, format, arguments);
    va_end(arguments);
}

char *iccl_text_trim(char *text)
{
    text += strspn(text, " ");
    for (char *end = strchr(text, '\0'); end > text && end[-1] == ' ';)
        *--end = '\0';
    return text;
}

bool iccl_text_to_int(const char *text, int low, int high, int *value)
{
    if (!text)
        return false;
    char *end;
    long long number = strtoll(text, &end, 10);
    if (end == text || *end || number < low || number > high)
        return false;
    *value = (int)number;
    return true;
}

uint64_t iccl_hash(uint64_t hash, const void *data, size_t bytes)
{
    const unsigned char *byte = data;
    for (size_t i = 0; i < bytes; i++)
        hash = (hash ^ byte[i]) * UINT64_C(0x100000001b3);
    return hash;
}
