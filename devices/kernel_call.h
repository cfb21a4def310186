/*
 * Arithmetic on a device's memory: what a GPU's kernels are given, and what the CPU does in their
 * place with the same bits.
 *
 * A *message* is a table of 16-bit lengths, and then a frame of the CPU's codecs for each, all
 * filled up to 8 bytes with zeros. A frame as long as its elements is those, as they are. A message
 * has the same offset in two buffers: the first `budget` bytes lie on the device, and the rest in
 * host memory.
 */
#ifndef ICCL_KERNEL_CALL_H
#define ICCL_KERNEL_CALL_H

#include "devices/cpu/codecs/format.h"
#include "devices/cpu/codecs/frame.h"

#define ICCL_MESSAGES_MAX 32
#define ICCL_FRAME_BYTES_MAX (16 * ICCL_KIB)
#define ICCL_RANGE_WORKSPACE (32 * ICCL_KIB)

enum iccl_kernel_kind {
    ICCL_KERNEL_REDUCE, /* the terms at `device`, `stride` apart, to the elements of one message */
    ICCL_KERNEL_RANGE,  /* the elements of one message to `range`; see iccl_floats_range */
    ICCL_KERNEL_ENCODE, /* each message's elements to the message, and its length to `lengths` */
    ICCL_KERNEL_DECODE  /* each message to its elements; or its terms, `stride` apart, reduced */
};

struct iccl_coded_message {
    char *elements; /* need no alignment */
    size_t count;
    size_t offset, budget; /* multiples of 8 */
};

struct iccl_kernel_call {
    enum iccl_kernel_kind kind;
    enum iccl_codec_id codec;
    infinicclDataType_t type; /* of the terms and the frames */

    /* As in devices/cpu/kernels/kernels.h. A DECODE that does not reduce has one term. */
    bool reduces;
    infinicclDataType_t result_type; /* `type`; or one is Float32, and the other has 16 bits */
    infinicclRedOp_t op;
    int ranks, terms;
    int own_term; /* the one that is the elements at `own`; or -1 */
    const char *own;
    size_t stride;

    double bound; /* times `*range`, unless that is NULL */
    double *range;
    char *device, *host;
    char *workspace; /* on a GPU: ICCL_RANGE_WORKSPACE, or room for the messages at their offsets */
    uint64_t *lengths; /* in host memory, as is the next */
    uint32_t *damaged; /* becomes 1 if a DECODE meets a frame that is not sound */
    int message_count;
    struct iccl_coded_message messages[ICCL_MESSAGES_MAX];
};

/* The codecs that kernels have. */
static inline bool iccl_kernels_have(enum iccl_codec_id codec)
{
    return codec == ICCL_CODEC_ABS || codec == ICCL_CODEC_REL || codec == ICCL_CODEC_INT8 ||
           codec == ICCL_CODEC_INT4 || codec == ICCL_CODEC_EXPONENT;
}

/* Elements in each frame but a message's last. */
ICCL_HOST_DEVICE size_t iccl_message_frame_count(infinicclDataType_t type)
{
    return ICCL_FRAME_BYTES_MAX / (type == infinicclFloat64 ? 8 : 4);
}

ICCL_HOST_DEVICE size_t iccl_message_frames(infinicclDataType_t type, size_t count)
{
    return iccl_divide_up(count, iccl_message_frame_count(type));
}

/* Elements in one of them. */
ICCL_HOST_DEVICE size_t iccl_message_count_in(infinicclDataType_t type, size_t count, size_t frame)
{
    return iccl_min(count - frame * iccl_message_frame_count(type), iccl_message_frame_count(type));
}

ICCL_HOST_DEVICE size_t iccl_message_table_bytes(infinicclDataType_t type, size_t count)
{
    return iccl_round_up(iccl_message_frames(type, count) * sizeof(uint16_t), 8);
}

/* No message of so many elements is longer. */
ICCL_HOST_DEVICE size_t iccl_message_capacity(infinicclDataType_t type, size_t count)
{
    return iccl_message_table_bytes(type, count) + iccl_round_up(count * iccl_type_size(type), 8);
}

/* Nor one of int8 or int4 longer than this, unless it has values that must pass exactly. */
static inline size_t iccl_message_usual_bytes(enum iccl_codec_id codec, infinicclDataType_t type,
                                              size_t count)
{
    const size_t tile = 1 + ICCL_TILE_BYTES(codec == ICCL_CODEC_INT8 ? 8 : 4);
    const size_t full = iccl_message_frame_count(type), rest = count % full;
    const size_t last = iccl_min(ICCL_FRAME_HEAD + iccl_divide_up(rest, ICCL_TILE) * tile,
                                 rest * iccl_type_size(type));
    return iccl_message_table_bytes(type, count) + iccl_round_up(last, 8) +
           count / full * iccl_round_up(ICCL_FRAME_HEAD + full / ICCL_TILE * tile, 8);
}

#endif
