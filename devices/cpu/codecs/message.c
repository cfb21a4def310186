#include "devices/cpu/codecs/message.h"

#include <stdlib.h>
#include <string.h>

#include "devices/cpu/codecs/range.h"
#include "devices/cpu/kernels/kernels.h"

static size_t encode(struct iccl_codec *codec, const struct iccl_kernel_call *call,
                     const struct iccl_coded_message *message)
{
    const infinicclDataType_t type = call->type;
    const size_t size = iccl_type_size(type);
    const double bound = call->bound * (call->range ? *call->range : 1);
    char *table = call->host + message->offset;
    size_t end = iccl_message_table_bytes(type, message->count);
    memset(table, 0, end);
    for (size_t frame = 0; frame < iccl_message_frames(type, message->count); frame++) {
        const char *from = message->elements + frame * iccl_message_frame_count(type) * size;
        const size_t count = iccl_message_count_in(type, message->count, frame);
        uint16_t length = (uint16_t)iccl_codec_encode(codec, type, from, count, bound, table + end);
        if (!length)
            memcpy(table + end, from, length = (uint16_t)(count * size));
        memcpy(table + frame * sizeof length, &length, sizeof length);
        memset(table + end + length, 0, iccl_round_up(length, 8) - length);
        end += iccl_round_up(length, 8);
    }
    return end;
}

/* Gives the elements of a term's next frame, in `spare` if they were coded; NULL if it is damaged.
 */
static const char *take_frame(struct iccl_codec *codec, infinicclDataType_t type, const char *table,
                              size_t frame, size_t count, size_t *offset, char *spare)
{
    uint16_t length;
    memcpy(&length, table + frame * sizeof length, sizeof length);
    const char *from = table + *offset;
    *offset += iccl_round_up(length, 8);
    if (length >= count * iccl_type_size(type))
        return length == count * iccl_type_size(type) ? from : NULL;
    return iccl_codec_decode(codec, type, from, length, spare, count) ? NULL : spare;
}

/* For each term. */
struct decoding {
    const void **sources;
    size_t *offsets;
    char *spares;
};

static bool decode(struct iccl_codec *codec, const struct iccl_kernel_call *call,
                   const struct iccl_coded_message *message, struct decoding terms)
{
    const infinicclDataType_t type = call->type;
    const size_t size = iccl_type_size(type);
    for (int term = 0; term < call->terms; term++)
        terms.offsets[term] = iccl_message_table_bytes(type, message->count);
    for (size_t frame = 0; frame < iccl_message_frames(type, message->count); frame++) {
        const size_t first = frame * iccl_message_frame_count(type);
        const size_t count = iccl_message_count_in(type, message->count, frame);
        char *to = message->elements + first * iccl_type_size(call->result_type);
        const void *source = NULL;
        for (int term = 0; term < call->terms; term++) {
            source =
                term == call->own_term
                    ? call->own + first * size
                    : take_frame(codec, type, call->host + message->offset + term * call->stride,
                                 frame, count, &terms.offsets[term],
                                 call->reduces ? terms.spares + term * ICCL_FRAME_BYTES_MAX : to);
            if (!(terms.sources[term] = source))
                return false;
        }
        if (call->reduces)
            iccl_kernel_find(iccl_kernel_set(0), call->result_type, call->op,
                             type == call->result_type ? 0 : ICCL_KERNEL_FROM_PARTIAL)(
                to, terms.sources, call->terms, count, call->ranks);
        else if (source && source != to)
            memcpy(to, source, count * size);
    }
    return true;
}

infinicclResult_t iccl_message_run(struct iccl_codec *codec, const struct iccl_kernel_call *call)
{
    const struct iccl_coded_message *messages = call->messages;
    if (call->kind == ICCL_KERNEL_RANGE)
        *call->range = iccl_floats_range(call->type, messages->elements, messages->count);
    for (int i = 0; call->kind == ICCL_KERNEL_ENCODE && i < call->message_count; i++)
        call->lengths[i] = encode(codec, call, &messages[i]);
    if (call->kind != ICCL_KERNEL_DECODE)
        return infinicclSuccess;
    char *memory = malloc(call->terms * (ICCL_FRAME_BYTES_MAX + sizeof(void *) + sizeof(size_t)));
    if (!memory)
        return iccl_fail_memory();
    const void **sources = (const void **)(memory + call->terms * ICCL_FRAME_BYTES_MAX);
    const struct decoding terms = {sources, (size_t *)(sources + call->terms), memory};
    for (int i = 0; i < call->message_count; i++)
        *call->damaged |= !decode(codec, call, &messages[i], terms);
    free(memory);
    return infinicclSuccess;
}
