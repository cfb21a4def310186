#include "common/config/pool.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct iccl_config_pool {
    struct iccl_config_pool *next;
    max_align_t data[];
};

void *iccl_pool_take(struct iccl_config_pool **pool, size_t bytes)
{
    struct iccl_config_pool *block = calloc(1, sizeof *block + bytes);
    if (!block)
        return NULL;
    block->next = *pool;
    *pool = block;
    return block->data;
}

char *iccl_pool_print(struct iccl_config_pool **pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : iccl_pool_take(pool, (size_t)length + 1);
    if (text) {
        va_start(arguments, format);
        vsnprintf(text, (size_t)length + 1, format, arguments);
        va_end(arguments);
    }
    return text;
}

void iccl_pool_free(struct iccl_config_pool **pool)
{
    while (*pool) {
        struct iccl_config_pool *block = *pool;
        *pool = block->next;
        free(block);
    }
}
