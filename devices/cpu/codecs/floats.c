#include "devices/cpu/codecs/floats.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "common/util/macros.h"
#include "devices/cpu/kernels/kernels.h"

#define SAMPLES_MIN 128
#define SAMPLES_MAX 1024

/* A sum of one source only converts. */
static void convert(infinicclDataType_t type, int form, const void *from, size_t count, void *to)
{
    iccl_kernel_find(iccl_kernel_set(0), type, infinicclSum, form)(to, &from, 1, count, 1);
}

void iccl_floats_widen(infinicclDataType_t type, const void *from, size_t count, void *to)
{
    convert(type, ICCL_KERNEL_TO_PARTIAL, from, count, to);
}

void iccl_floats_narrow(infinicclDataType_t type, const void *from, size_t count, void *to)
{
    convert(type, ICCL_KERNEL_FROM_PARTIAL, from, count, to);
}

/* Steps by the golden ratio, which falls in with no row length of an array. */
static inline void sample(const char *data, size_t count, size_t size, size_t samples, void *to)
{
    uint64_t phase = 0;
    for (size_t i = 0; i < samples; i++, phase += 0x9e3779b97f4a7c15) {
        size_t index = samples == count ? i : (size_t)((unsigned __int128)phase * count >> 64);
        memcpy((char *)to + i * size, data + index * size, size);
    }
}

double iccl_floats_range(infinicclDataType_t type, const void *data, size_t count)
{
    size_t samples = iccl_min(count, iccl_max(SAMPLES_MIN, iccl_min(count / 256, SAMPLES_MAX)));
    uint16_t halves[SAMPLES_MAX];
    float singles[SAMPLES_MAX];
    double doubles[SAMPLES_MAX], low = INFINITY, high = -INFINITY;
    if (!samples)
        return 0;
    if (type == infinicclFloat64) {
        sample(data, count, sizeof *doubles, samples, doubles);
    } else if (type == infinicclFloat32) {
        sample(data, count, sizeof *singles, samples, singles);
    } else {
        sample(data, count, sizeof *halves, samples, halves);
        iccl_floats_widen(type, halves, samples, singles);
    }
    for (size_t i = 0; i < samples; i++) {
        double value = type == infinicclFloat64 ? doubles[i] : singles[i];
        if (fabs(value) < ICCL_FLOATS_HUGE) {
            low = value < low ? value : low;
            high = value > high ? value : high;
        }
    }
    return high > low ? high - low : 0;
}
