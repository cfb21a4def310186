/*
 * A codec for --iccl-compress=plugin:FILE[:ARG]. FILE is a shared object that defines
 * infinicclCodecPlugin; it need not link with the library.
 *
 * The library cuts messages into blocks, splits the error bound among them, and checksums what
 * `encode` wrote. A state serves one thread at a time, but a process may open several. No pointer
 * need be aligned. A type is always below infinicclNumTypes: the 8-bit floats come as UInt8.
 */
#ifndef INFINICCL_CODEC_H
#define INFINICCL_CODEC_H

#include <stddef.h>

#include "data_type.h"
#include "return_status.h"

#ifdef __cplusplus
extern "C" {
#endif

#define INFINICCL_CODEC_VERSION 1
#define INFINICCL_CODEC_BLOCK_BYTES 524288 /* the most that the elements of a block take */

typedef struct {
    int version; /* INFINICCL_CODEC_VERSION */
    int lossy;   /* if so, it gets only the float types, and nothing of a Prod */

    /*
     * `argument` is ARG, or "". A lossy codec may set `*bound`, the absolute error that it allows
     * on each element of a final result. Either function may be NULL.
     */
    infinicclResult_t (*open)(const char *argument, void **state, double *bound);
    void (*close)(void *state);

    /*
     * Writes at most `room` bytes and returns how many, or 0 to have the block sent as it is.
     * `bound` is this block's share of the one that `open` set.
     */
    size_t (*encode)(void *state, infinicclDataType_t type, const void *data, size_t count,
                     double bound, void *code, size_t room);
    /* Must give the same bits on every rank, and read no more than `bytes`. */
    infinicclResult_t (*decode)(void *state, infinicclDataType_t type, const void *code,
                                size_t bytes, void *data, size_t count);
} infinicclCodec;

extern __attribute__((visibility("default"))) const infinicclCodec infinicclCodecPlugin;

#ifdef __cplusplus
}
#endif

#endif
