/* Cursors that stay inside a code. */
#ifndef ICCL_CODECS_BYTES_H
#define ICCL_CODECS_BYTES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct iccl_writer {
    uint8_t *at;
    size_t room;
};

struct iccl_reader {
    const uint8_t *at;
    size_t left;
};

static inline bool iccl_write(struct iccl_writer *writer, const void *from, size_t bytes)
{
    if (bytes > writer->room)
        return false;
    memcpy(writer->at, from, bytes);
    writer->at += bytes;
    writer->room -= bytes;
    return true;
}

/* NULL if there are not so many. */
static inline const uint8_t *iccl_take(struct iccl_reader *reader, size_t bytes)
{
    if (bytes > reader->left)
        return NULL;
    reader->at += bytes;
    reader->left -= bytes;
    return reader->at - bytes;
}

static inline bool iccl_read(struct iccl_reader *reader, void *to, size_t bytes)
{
    if (bytes > reader->left)
        return false;
    memcpy(to, iccl_take(reader, bytes), bytes);
    return true;
}

#endif
