/* The file being read: its memory, and messages that point into it. */
#ifndef ICCL_CONFIG_SOURCE_H
#define ICCL_CONFIG_SOURCE_H

#include <stdio.h>

#include "common/config/pool.h"
#include "common/util/error.h"

struct iccl_source {
    const char *path;
    FILE *warnings; /* NULL drops them */
    struct iccl_config_pool *pool;
};

/* Records "PATH:LINE: ..." and yields InvalidArgument. */
#define iccl_source_fail(source, line, ...) \
    (iccl_error_record(__VA_ARGS__), iccl_source_locate(source, line), infinicclInvalidArgument)
void iccl_source_locate(const struct iccl_source *source, int line);

void iccl_source_warn(const struct iccl_source *source, int line, const char *format, ...)
    ICCL_PRINTF(3);

/* Finds the valid spelling nearest to `word`. Start with the word alone, and offer each one. */
struct iccl_nearest {
    const char *word, *best;
    size_t distance;
};
void iccl_nearest_offer(struct iccl_nearest *nearest, const char *spelling);

#endif
