/* Messages of frames, as devices/kernel_call.h describes them. */
#ifndef ICCL_CUDA_KERNELS_MESSAGES_H
#define ICCL_CUDA_KERNELS_MESSAGES_H

#include "devices/cuda/kernels/exponent.h"
#include "devices/cuda/kernels/grid.h"
#include "devices/cuda/kernels/tiles.h"

/* The two parts of a message. */
struct message_words {
    uint64_t *device, *host;
    size_t budget;
};

DEVICE struct message_words locate(const struct iccl_kernel_call *call,
                                   const struct iccl_coded_message *message, int term)
{
    const size_t offset = message->offset + term * call->stride;
    const size_t capacity = iccl_message_capacity(call->type, message->count);
    struct message_words words = {NULL, NULL, iccl_min(message->budget, capacity)};
    if (words.budget)
        words.device = (uint64_t *)REACH(call->device + offset, words.budget);
    if (words.budget < capacity)
        words.host = (uint64_t *)REACH(call->host + offset, capacity);
    return words;
}

DEVICE uint64_t *word_at(struct message_words words, size_t index)
{
    return (index < words.budget / 8 ? words.device : words.host) + index;
}

/* From a word of the table. No frame of a sound message is longer than `most`. */
DEVICE unsigned length_in(uint64_t word, unsigned frame, size_t most)
{
    return (unsigned)iccl_min((uint16_t)(word >> frame % 4 * 16), most);
}

/* The word at which frame `x` of a message begins. */
DEVICE size_t find_frame(struct block_memory *shared, infinicclDataType_t type, size_t count,
                         struct message_words table, unsigned x)
{
    const size_t most = iccl_message_frame_count(type) * iccl_type_size(type);
    EACH_THREAD (t)
        if (!t)
            shared->offset = 0;
    EACH_THREAD (t) {
        uint32_t words = 0;
        SPREAD (i, t, x)
            words += (length_in(*word_at(table, i / 4), i, most) + 7) / 8;
        ATOMIC_ADD(&shared->offset, words);
    }
    return iccl_message_table_bytes(type, count) / 8 + shared->offset;
}

DEVICE uint64_t checksum(const struct block_frame *frame, enum iccl_codec_id codec, unsigned bytes)
{
    struct block_memory *shared = frame->shared;
    const unsigned words = (bytes / 8 / ICCL_FRAME_CHAINS + 1) * ICCL_FRAME_CHAINS;
    EACH_THREAD (t) {
        if (t >= ICCL_FRAME_CHAINS)
            continue;
        uint64_t sum = iccl_frame_seed(t, codec, frame->type, frame->count, bytes);
        for (unsigned i = t; i < words; i += ICCL_FRAME_CHAINS) {
            const uint64_t mask = i < bytes / 8 ? UINT64_MAX : (UINT64_C(1) << bytes % 8 * 8) - 1;
            sum = iccl_frame_mix(sum, 8 * i < bytes ? shared->frame.wide[1 + i] & mask : 0);
        }
        shared->sums[t] = sum;
    }
    return iccl_frame_join(shared->sums);
}

DEVICE struct block_frame frame_at(infinicclDataType_t type, const struct iccl_kernel_call *call,
                                   struct block_memory *shared, size_t count, unsigned x)
{
    const struct block_frame frame = {shared,
                                      type,
                                      (unsigned)iccl_type_size(type),
                                      (unsigned)iccl_message_count_in(type, count, x),
                                      call->reduces,
                                      true,
                                      call->op};
    return frame;
}

/* Where frame `x` lies in an array of elements of this size. */
DEVICE char *reach_frame(const struct block_frame *frame, const char *array, size_t size,
                         unsigned x)
{
    return REACH(array + x * iccl_message_frame_count(frame->type) * size, frame->count * size);
}

DEVICE unsigned encode_code(const struct iccl_kernel_call *call, const struct block_frame *frame)
{
    if (call->codec == ICCL_CODEC_INT8)
        return encode_tiles(frame, 8);
    if (call->codec == ICCL_CODEC_INT4)
        return encode_tiles(frame, 4);
    if (call->codec == ICCL_CODEC_EXPONENT)
        return encode_exponents(frame);
    return encode_grid(
        frame, call->bound * (call->range ? *(double *)REACH(call->range, sizeof(double)) : 1));
}

DEVICE void encode_frame(infinicclDataType_t type, const struct iccl_kernel_call *call,
                         struct block_memory *shared, const struct iccl_coded_message *message,
                         unsigned x)
{
    const struct block_frame frame = frame_at(type, call, shared, message->count, x);
    const char *from = reach_frame(&frame, message->elements, frame.size, x);
    const unsigned plain_bytes = frame.count * frame.size;
    EACH_THREAD (t) {
        SPREAD (i, t, tiles_of(&frame) * TILE)
            set_value(&frame, i, i < frame.count ? load_element(from, frame.size, i) : 0);
        SPREAD (i, t, (plain_bytes + 7) / 8)
            shared->frame.wide[i] = 0;
    }
    const unsigned bytes = encode_code(call, &frame);
    const uint64_t head = bytes ? checksum(&frame, call->codec, bytes) : 0;
    const unsigned length = bytes ? (unsigned)ICCL_FRAME_HEAD + bytes : plain_bytes;
    EACH_THREAD (t) {
        if (bytes && !t)
            shared->frame.wide[0] = head;
        SPREAD (i, t, bytes ? 0 : frame.count)
            write_bytes(shared->frame.bytes + i * frame.size, load_element(from, frame.size, i),
                        frame.size);
    }
    char *table =
        REACH(call->workspace + message->offset, iccl_message_capacity(type, message->count));
    uint64_t *to = (uint64_t *)(table + iccl_message_table_bytes(type, message->count) +
                                x * iccl_message_frame_count(type) * frame.size);
    EACH_THREAD (t) {
        if (!t)
            ((uint16_t *)table)[x] = (uint16_t)length;
        SPREAD (i, t, (length + 7) / 8)
            to[i] = shared->frame.wide[i];
    }
}

DEVICE void encode_block(const struct iccl_kernel_call *call, struct block_memory *shared,
                         unsigned x, unsigned y)
{
    if (x < iccl_message_frames(call->type, call->messages[y].count))
        FOR_ITS_FLOAT(call->type, encode_frame, call, shared, &call->messages[y], x);
}

DEVICE void pack_block(const struct iccl_kernel_call *call, struct block_memory *shared, unsigned x,
                       unsigned y)
{
    const struct iccl_coded_message *message = &call->messages[y];
    const size_t frames = iccl_message_frames(call->type, message->count);
    if (x >= frames)
        return;
    const size_t capacity = iccl_message_capacity(call->type, message->count);
    const size_t table_words = iccl_message_table_bytes(call->type, message->count) / 8;
    const size_t most = iccl_message_frame_count(call->type) * iccl_type_size(call->type);
    const struct message_words to = locate(call, message, 0),
                               from = {
                                   (uint64_t *)REACH(call->workspace + message->offset, capacity),
                                   NULL, capacity};
    const size_t start = find_frame(shared, call->type, message->count, from, x);
    const uint64_t lengths = from.device[x / 4];
    const unsigned words = (length_in(lengths, x, most) + 7) / 8;
    EACH_THREAD (t) {
        SPREAD (i, t, words)
            *word_at(to, start + i) = from.device[table_words + x * most / 8 + i];
        /* The last frame in a word of the table writes that. */
        if (!t && (x % 4 == 3 || x + 1 == frames))
            *word_at(to, x / 4) = lengths & UINT64_MAX >> (3 - x % 4) * 16;
        if (!t && x + 1 == frames)
            *(uint64_t *)REACH(call->lengths + y, sizeof(uint64_t)) = 8 * (start + words);
    }
}

DEVICE bool decode_code(const struct iccl_kernel_call *call, const struct block_frame *frame,
                        unsigned bytes)
{
    if (call->codec == ICCL_CODEC_INT8)
        return decode_tiles(frame, 8, bytes);
    if (call->codec == ICCL_CODEC_INT4)
        return decode_tiles(frame, 4, bytes);
    return call->codec == ICCL_CODEC_EXPONENT ? decode_exponents(frame, bytes)
                                              : decode_grid(frame, bytes);
}

DEVICE void deliver_plain(const struct block_frame *frame, const char *elements)
{
    EACH_THREAD (t)
        SPREAD (i, t, frame->count)
            deliver(frame, i, load_element(elements, frame->size, i));
}

DEVICE bool decode_term(const struct iccl_kernel_call *call, const struct block_frame *frame,
                        const struct iccl_coded_message *message, int term, unsigned x)
{
    struct block_memory *shared = frame->shared;
    const struct message_words from = locate(call, message, term);
    const size_t start = find_frame(shared, frame->type, message->count, from, x);
    const unsigned length = length_in(*word_at(from, x / 4), x, UINT16_MAX);
    if (length > frame->count * frame->size)
        return false;
    EACH_THREAD (t)
        SPREAD (i, t, (length + 7) / 8)
            shared->frame.wide[i] = *word_at(from, start + i);
    if (length == frame->count * frame->size) {
        deliver_plain(frame, (const char *)shared->frame.bytes);
        return true;
    }
    const unsigned bytes = length - (unsigned)ICCL_FRAME_HEAD;
    return length > ICCL_FRAME_HEAD &&
           checksum(frame, call->codec, bytes) == shared->frame.wide[0] &&
           decode_code(call, frame, bytes);
}

DEVICE void decode_frame(infinicclDataType_t type, const struct iccl_kernel_call *call,
                         struct block_memory *shared, const struct iccl_coded_message *message,
                         unsigned x)
{
    struct block_frame frame = frame_at(type, call, shared, message->count, x);
    for (int term = 0; term < call->terms; term++, frame.is_first = false) {
        if (term == call->own_term) {
            deliver_plain(&frame, reach_frame(&frame, call->own, frame.size, x));
        } else if (!decode_term(call, &frame, message, term, x)) {
            EACH_THREAD (t)
                if (!t)
                    *(uint32_t *)REACH(call->damaged, sizeof(uint32_t)) = 1;
            return;
        }
    }
    const unsigned size = (unsigned)iccl_type_size(call->result_type);
    char *to = reach_frame(&frame, message->elements, size, x);
    EACH_THREAD (t) {
        SPREAD (i, t, frame.count) {
            const uint64_t bits = get_value(&frame, i);
            store_element(to, size, i,
                          frame.reduces ? conclude(call, frame.size == 8, bits) : bits);
        }
    }
}

DEVICE void decode_block(const struct iccl_kernel_call *call, struct block_memory *shared,
                         unsigned x, unsigned y)
{
    if (x < iccl_message_frames(call->type, call->messages[y].count))
        FOR_ITS_FLOAT(call->type, decode_frame, call, shared, &call->messages[y], x);
}

#endif
