/* A code is the bound, runs of equal values that keep their bits, an empty run, and the rest. */
#include "devices/cpu/codecs/outlier_filter.h"

#include <math.h>

#include "devices/cpu/codecs/floats.h"

struct outlier_run {
    uint32_t first, count; /* the value follows */
};

static bool is_in_range(struct iccl_filtered block)
{
    return block.doubles ? block.bound > 0x1p-900 && block.bound < 0x1p900
                         : block.bound > 0x1p-90 && block.bound < 0x1p90;
}

/* A value that is taken out is replaced by the one before it. */
static bool sift(struct iccl_outlier_filter *filter, struct iccl_filtered block,
                 infinicclDataType_t type, const char *data, struct iccl_writer *out)
{
    size_t size = iccl_type_size(type);
    double kept = 0, top = fmin(ldexp(block.bound, block.doubles ? 48 : 20),
                                iccl_floats_largest(type) - 2 * block.bound);
    for (uint32_t i = 0; i < block.count;) {
        double value = block.doubles ? filter->doubles[i] : filter->singles[i];
        if (fabs(value) < top) {
            kept = value;
            i++;
            continue;
        }
        struct outlier_run run = {i, 0};
        const char *bits = data + i * size;
        for (; i < block.count && memcmp(data + i * size, bits, size) == 0; i++, run.count++) {
            if (block.doubles)
                filter->doubles[i] = kept;
            else
                filter->singles[i] = (float)kept;
        }
        if (!iccl_write(out, &run, sizeof run) || !iccl_write(out, bits, size))
            return false;
    }
    return iccl_write(out, &(struct outlier_run){0}, sizeof(struct outlier_run));
}

size_t iccl_outlier_filter_encode(void *state, infinicclDataType_t type, const void *data,
                                  size_t count, double bound, void *code, size_t room)
{
    struct iccl_outlier_filter *filter = state;
    struct iccl_filtered block = {filter->singles, count, type == infinicclFloat64,
                                  iccl_floats_wide_bound(type, bound) * (1 - 0x1p-20)};
    struct iccl_writer out = {code, room};
    if (!is_in_range(block))
        return 0;
    if (iccl_floats_are_half(type))
        iccl_floats_widen(type, data, count, block.values);
    else
        memcpy(block.values, data, count * iccl_type_size(type));
    bool fits = iccl_write(&out, &block.bound, sizeof block.bound) &&
                sift(filter, block, type, data, &out) && filter->encode(filter, block, &out);
    return fits ? room - out.room : 0;
}

/* Passes over the runs, and writes them to `data` unless that is NULL. */
static bool read_runs(struct iccl_reader *in, size_t size, char *data, size_t count)
{
    for (size_t end = 0;;) {
        struct outlier_run run;
        if (!iccl_read(in, &run, sizeof run))
            return false;
        if (!run.count)
            return true;
        const uint8_t *bits = iccl_take(in, size);
        if (!bits || run.first < end || (end = (size_t)run.first + run.count) > count)
            return false;
        for (size_t i = run.first; data && i < end; i++)
            memcpy(data + i * size, bits, size);
    }
}

infinicclResult_t iccl_outlier_filter_decode(void *state, infinicclDataType_t type,
                                             const void *code, size_t bytes, void *data,
                                             size_t count)
{
    struct iccl_outlier_filter *filter = state;
    struct iccl_filtered block = {filter->singles, count, type == infinicclFloat64, 0};
    struct iccl_reader in = {code, bytes};
    size_t size = iccl_type_size(type);
    if (!iccl_read(&in, &block.bound, sizeof block.bound) || !is_in_range(block))
        return infinicclRemoteError;
    struct iccl_reader runs = in;
    if (!read_runs(&in, size, NULL, count) || !filter->decode(filter, in, block))
        return infinicclRemoteError;
    if (iccl_floats_are_half(type))
        iccl_floats_narrow(type, block.values, count, data);
    else
        memcpy(data, block.values, count * size);
    read_runs(&runs, size, data, count);
    return infinicclSuccess;
}
