/* A frame is a checksum and then a codec's code. */
#ifndef ICCL_CODECS_FRAME_H
#define ICCL_CODECS_FRAME_H

#include <stdint.h>

#include "common/settings/compress.h"
#include "infiniccl/data_type.h"

#define ICCL_FRAME_HEAD sizeof(uint64_t)

/* It also covers what both sides must agree on. It finds accidents, and is not cryptographic. */
uint64_t iccl_frame_checksum(enum iccl_codec_id id, infinicclDataType_t type, size_t count,
                             const void *code, size_t bytes);

#endif
