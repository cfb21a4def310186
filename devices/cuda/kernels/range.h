/* The range of the values below ICCL_FLOATS_HUGE: each block's extremes, and then theirs. */
#ifndef ICCL_CUDA_KERNELS_RANGE_H
#define ICCL_CUDA_KERNELS_RANGE_H

#include "devices/cuda/kernels/elements.h"

/* Leaves the least and the greatest of every `step`th run of THREADS values, from run `first` on.
 */
DEVICE void find_extremes(infinicclDataType_t type, struct block_memory *shared, const char *data,
                          size_t count, unsigned first, unsigned step)
{
    uint64_t *lows = shared->values.wide, *highs = lows + THREADS;
    EACH_THREAD (t) {
        double low = INFINITY, high = -INFINITY;
        for (size_t i = (size_t)first * THREADS + t; i < count; i += (size_t)step * THREADS) {
            const uint64_t bits = widen(type, load_element(data, iccl_type_size(type), i));
            const double value =
                type == infinicclFloat64 ? double_of(bits) : single_of((uint32_t)bits);
            if (fabs(value) < ICCL_FLOATS_HUGE) {
                low = fmin(low, value);
                high = fmax(high, value);
            }
        }
        lows[t] = bits_of_double(low);
        highs[t] = bits_of_double(high);
    }
    for (unsigned half = THREADS / 2; half; half /= 2) {
        EACH_THREAD (t) {
            if (t >= half)
                continue;
            lows[t] = bits_of_double(fmin(double_of(lows[t]), double_of(lows[t + half])));
            highs[t] = bits_of_double(fmax(double_of(highs[t]), double_of(highs[t + half])));
        }
    }
}

DEVICE void scan_block(const struct iccl_kernel_call *call, struct block_memory *shared, unsigned x,
                       unsigned y)
{
    const size_t count = call->messages[y].count;
    const char *data = REACH(call->messages[y].elements, count * iccl_type_size(call->type));
    FOR_ITS_FLOAT(call->type, find_extremes, shared, data, count, x, iccl_scan_blocks(count));
    EACH_THREAD (t)
        if (t < 2)
            ((uint64_t *)REACH(call->workspace, ICCL_RANGE_WORKSPACE))[2 * x + t] =
                shared->values.wide[t * THREADS];
}

DEVICE void range_block(const struct iccl_kernel_call *call, struct block_memory *shared,
                        unsigned x, unsigned y)
{
    (void)x;
    find_extremes(infinicclFloat64, shared, REACH(call->workspace, ICCL_RANGE_WORKSPACE),
                  (size_t)2 * iccl_scan_blocks(call->messages[y].count), 0, 1);
    const double low = double_of(shared->values.wide[0]),
                 high = double_of(shared->values.wide[THREADS]);
    EACH_THREAD (t)
        if (!t)
            *(double *)REACH(call->range, sizeof(double)) = high > low ? high - low : 0;
}

#endif
