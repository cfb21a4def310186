/*
 * A file that is written under another name, and takes its place only once it is complete. So a
 * reader sees the old one or the new one, and a failure leaves nothing behind.
 */
#ifndef ICCL_TOOLS_REPLACEMENT_H
#define ICCL_TOOLS_REPLACEMENT_H

#include <stdbool.h>
#include <stdio.h>

struct replacement {
    FILE *stream;
    const char *path, *draft;
};

/* After false, errno says why. `path` must last until the end. */
bool replacement_begin(struct replacement *file, const char *path);
/* Only after a begin that succeeded. It closes the stream either way. */
bool replacement_end(struct replacement *file);

#endif
