/* The codecs that come with the library. Their `open` records a message when it fails. */
#ifndef ICCL_CODECS_BUILTIN_H
#define ICCL_CODECS_BUILTIN_H

#include "infiniccl/codec.h"

/* The state of these three is a struct iccl_codec_loops; `open` gives the fastest. */
extern const infinicclCodec iccl_codec_grid, iccl_codec_int8, iccl_codec_int4;

/* The strong form of the grid. Its state is a struct iccl_rice, and it decodes both forms. */
extern const infinicclCodec iccl_codec_grid_strong;
/* Writes what either form of `data` decodes to. `to` may be `data`. */
void iccl_codec_grid_round(void *strong, infinicclDataType_t type, const void *data, size_t count,
                           double bound, void *to);

extern const infinicclCodec iccl_codec_exponent, iccl_codec_lossless, iccl_codec_zfp,
    iccl_codec_sz3;

#endif
