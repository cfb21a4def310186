/* The code of devices/cpu/codecs/grid.c, with a thread for each group. */
#ifndef ICCL_CUDA_KERNELS_GRID_H
#define ICCL_CUDA_KERNELS_GRID_H

#include "devices/cuda/kernels/elements.h"

#define ESCAPE_HEAD 5U

DEVICE uint64_t restore(infinicclDataType_t type, double step, uint32_t point)
{
    return type == infinicclFloat64 ? bits_of_double((double)(int32_t)point * step)
                                    : bits_of_single((float)(int32_t)point * (float)step);
}

/* False if the nearest point will not do. */
DEVICE bool quantise(infinicclDataType_t type, const struct iccl_grid *grid, uint64_t element,
                     uint32_t *point)
{
    if (type == infinicclFloat64) {
        const double value = double_of(element);
        *point = (uint32_t)bits_of_double(value * (1 / grid->step) + 0x1.8p52);
        return fabs(double_of(restore(type, grid->step, *point)) - value) <= grid->limit;
    }
    const float value = single_of((uint32_t)widen(type, element)), magic = 0x1.8p23F;
    *point = bits_of_single(value * (1 / (float)grid->step) + magic) - bits_of_single(magic);
    const float restored = single_of((uint32_t)restore(type, grid->step, *point));
    return fabsf(restored - value) <= (float)grid->limit && fabsf(restored) <= (float)grid->largest;
}

/* Turns all values but the escapes into points. */
DEVICE void quantise_group(const struct block_frame *frame, const struct iccl_grid *grid,
                           unsigned group)
{
    uint32_t mask = 0, point, last = 0;
    ROLLED_FOR (unsigned i = 0; i < GROUP; i++) {
        if (quantise(frame->type, grid, get_value(frame, group * GROUP + i), &point))
            set_value(frame, group * GROUP + i, last = point);
        else
            mask |= 1U << i;
    }
    frame->shared->masks[group] = mask;
    frame->shared->points[group] = last;
}

/* Turns those into differences, and finds the group's width and the bytes of its escapes. */
DEVICE void measure_group(const struct block_frame *frame, unsigned group)
{
    struct block_memory *shared = frame->shared;
    const uint32_t mask = shared->masks[group];
    unsigned earlier = group;
    while (earlier && shared->masks[earlier - 1] == UINT32_MAX)
        earlier--;
    uint32_t before = earlier ? shared->points[earlier - 1] : 0, any = 0;
    bool alike = true;
    ROLLED_FOR (unsigned i = 0; i < GROUP; i++) {
        const uint64_t value = get_value(frame, group * GROUP + i);
        if (mask >> i & 1) {
            alike &= value == get_value(frame, group * GROUP + lowest_one(mask));
            continue;
        }
        const uint32_t difference = (uint32_t)value - before;
        const uint32_t folded = difference << 1 ^ (uint32_t)((int32_t)difference >> 31);
        set_value(frame, group * GROUP + i, folded);
        any |= folded;
        before = (uint32_t)value;
    }
    shared->sizes[group] = bit_width(any);
    shared->escapes[group] = mask ? ESCAPE_HEAD + frame->size * (alike ? 1 : count_ones(mask)) : 0;
}

/* Where the chunk that begins with this group does; or after the last group, the code's end. */
DEVICE unsigned chunk_start(const struct block_memory *shared, unsigned group)
{
    return (unsigned)sizeof(double) + group + 4 * sum_before(shared->sizes, group) +
           sum_before(shared->escapes, group) +
           4 * ((group + ICCL_CHUNK_GROUPS - 1) / ICCL_CHUNK_GROUPS);
}

DEVICE unsigned plane_bits(unsigned width, unsigned shift)
{
    return width - shift < 8 ? width - shift : 8;
}

/* A plane has a group's values column by column. */
DEVICE void write_group(const struct block_frame *frame, unsigned group)
{
    const struct block_memory *shared = frame->shared;
    const unsigned place = group % ICCL_CHUNK_GROUPS, first = group - place;
    const unsigned groups = (unsigned)iccl_min(groups_of(frame) - first, ICCL_CHUNK_GROUPS);
    const uint32_t width = shared->sizes[group], mask = shared->masks[group];
    uint8_t *chunk = code_of(frame) + chunk_start(shared, first);
    chunk[place] = (uint8_t)width;
    struct field_writer out = {chunk + groups + 4 * sum_before(shared->sizes + first, place), 0, 0};
    ROLLED_FOR (unsigned shift = 0; shift < width; shift += 8) {
        ROLLED_FOR (unsigned field = 0; field < GROUP; field++) {
            const unsigned i = field % 4 * (unsigned)ICCL_ROW + field / 4;
            const uint32_t folded =
                mask >> i & 1 ? 0 : (uint32_t)get_value(frame, group * GROUP + i);
            write_field(&out, folded >> shift, plane_bits(width, shift));
        }
    }
    uint8_t *at = chunk + groups + 4 * sum_before(shared->sizes + first, groups);
    if (!place) {
        uint32_t with_escapes = 0;
        ROLLED_FOR (unsigned i = 0; i < groups; i++)
            with_escapes |= (uint32_t)(shared->masks[first + i] != 0) << i;
        write_bytes(at, with_escapes, 4);
    }
    if (!mask)
        return;
    at += 4 + sum_before(shared->escapes + first, place);
    const bool alike = shared->escapes[group] == ESCAPE_HEAD + frame->size;
    write_bytes(at, mask | (uint64_t)alike << 32, ESCAPE_HEAD);
    at += ESCAPE_HEAD;
    ROLLED_FOR (uint32_t rest = mask; rest; rest = alike ? 0 : rest & (rest - 1), at += frame->size)
        write_bytes(at, get_value(frame, group * GROUP + lowest_one(rest)), frame->size);
}

/* Returns the code's length, or 0 if it does not fit. So do the other codecs. */
DEVICE unsigned encode_grid(const struct block_frame *frame, double bound)
{
    const struct iccl_grid grid = iccl_grid_lay(frame->type, bound);
    const unsigned groups = groups_of(frame);
    EACH_THREAD (t)
        if (t < groups)
            quantise_group(frame, &grid, t);
    EACH_THREAD (t)
        if (t < groups)
            measure_group(frame, t);
    const unsigned bytes = chunk_start(frame->shared, groups);
    if (!code_fits(frame, bytes))
        return 0;
    EACH_THREAD (t) {
        if (!t)
            write_bytes(code_of(frame), bits_of_double(grid.step), sizeof(double));
        if (t < groups)
            write_group(frame, t);
    }
    return bytes;
}

/* Finds where each group's differences and escapes begin. False if the code is not sound. */
DEVICE bool parse_grid(const struct block_frame *frame, unsigned bytes)
{
    struct block_memory *shared = frame->shared;
    const uint8_t *code = code_of(frame);
    unsigned at = sizeof(double);
    ROLLED_FOR (unsigned first = 0; first < groups_of(frame); first += ICCL_CHUNK_GROUPS) {
        const unsigned groups = (unsigned)iccl_min(groups_of(frame) - first, ICCL_CHUNK_GROUPS);
        const uint8_t *widths = code + at;
        if ((at += groups) > bytes)
            return false;
        ROLLED_FOR (unsigned i = 0; i < groups; i++) {
            if (widths[i] > 32)
                return false;
            shared->sizes[first + i] = widths[i];
            shared->starts[first + i] = at;
            shared->masks[first + i] = 0;
            at += 4U * widths[i];
        }
        if ((at += 4) > bytes)
            return false;
        ROLLED_FOR (uint32_t rest = (uint32_t)read_bytes(code + at - 4, 4); rest;
                    rest &= rest - 1) {
            const unsigned group = first + lowest_one(rest);
            const uint32_t mask = at + ESCAPE_HEAD > bytes ? 0 : (uint32_t)read_bytes(code + at, 4);
            if (!mask || group * GROUP + bit_width(mask) > frame->count)
                return false;
            shared->masks[group] = mask;
            shared->escapes[group] = at += ESCAPE_HEAD;
            at += frame->size * (code[at - 1] ? 1 : count_ones(mask));
        }
    }
    return at == bytes;
}

DEVICE uint32_t read_difference(const struct block_frame *frame, unsigned group, unsigned i)
{
    const unsigned width = frame->shared->sizes[group];
    const unsigned field = i % (unsigned)ICCL_ROW * 4 + i / (unsigned)ICCL_ROW;
    const uint8_t *planes = code_of(frame) + frame->shared->starts[group];
    uint32_t folded = 0;
    ROLLED_FOR (unsigned shift = 0; shift < width; shift += 8)
        folded |= read_field(planes + 4 * shift, field, plane_bits(width, shift)) << shift;
    return folded >> 1 ^ (0 - (folded & 1));
}

DEVICE void restore_group(const struct block_frame *frame, double step, unsigned group)
{
    const uint32_t mask = frame->shared->masks[group];
    const uint8_t *escape = code_of(frame) + (mask ? frame->shared->escapes[group] : 0);
    const unsigned advance = mask && !escape[-1] ? frame->size : 0;
    uint32_t point = sum_before(frame->shared->points, group);
    ROLLED_FOR (unsigned i = 0; i < GROUP; i++) {
        point += read_difference(frame, group, i);
        uint64_t element = narrow(frame->type, restore(frame->type, step, point));
        if (mask >> i & 1) {
            element = read_bytes(escape, frame->size);
            escape += advance;
        }
        if (group * GROUP + i < frame->count)
            deliver(frame, group * GROUP + i, element);
    }
}

/* False if the code is not sound. So with the other codecs. */
DEVICE bool decode_grid(const struct block_frame *frame, unsigned bytes)
{
    struct block_memory *shared = frame->shared;
    const double step =
        bytes < sizeof step ? 0 : double_of(read_bytes(code_of(frame), sizeof step));
    EACH_THREAD (t)
        if (!t)
            shared->failed = !parse_grid(frame, bytes);
    if (shared->failed || !(step > 0 && step <= (frame->size == 8 ? DBL_MAX : FLT_MAX)))
        return false;
    EACH_THREAD (t) {
        uint32_t sum = 0;
        ROLLED_FOR (unsigned i = 0; i < GROUP && t < groups_of(frame); i++)
            sum += read_difference(frame, t, i);
        shared->points[t] = sum;
    }
    EACH_THREAD (t)
        if (t < groups_of(frame))
            restore_group(frame, step, t);
    return true;
}

#endif
