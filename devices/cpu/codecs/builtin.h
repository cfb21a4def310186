/* The codecs that come with the library. Their `open` records a message when it fails. */
#ifndef ICCL_CODECS_BUILTIN_H
#define ICCL_CODECS_BUILTIN_H

#include "infiniccl/codec.h"

/* The state of these three is a struct iccl_codec_loops; `open` gives the fastest. */
extern const infinicclCodec iccl_codec_grid, iccl_codec_int8, iccl_codec_int4;

extern const infinicclCodec iccl_codec_exponent, iccl_codec_lossless, iccl_codec_zfp,
    iccl_codec_sz3;

#endif
