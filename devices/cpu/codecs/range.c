#include "devices/cpu/codecs/range.h"

#include <math.h>
#include <string.h>

#include "common/util/macros.h"
#include "devices/cpu/codecs/floats.h"
#include "devices/cpu/codecs/loops.h"

double iccl_floats_range(infinicclDataType_t type, const void *data, size_t count)
{
    const size_t size = iccl_type_size(type), wide = iccl_max(size, sizeof(float));
    void *loops;
    iccl_codec_loops_open("", &loops, NULL);
    void (*extend)(const char *, size_t, double *) =
        ((const struct iccl_codec_loops *)loops)->extend[type == infinicclFloat64];
    double ends[2] = {INFINITY, -INFINITY};
    size_t done = iccl_floats_are_half(type) ? 0 : count - count % ICCL_GROUP;
    extend(data, done, ends);
    for (; done < count; done += ICCL_CHUNK) {
        char values[ICCL_CHUNK * sizeof(float)];
        size_t rest = iccl_min(count - done, ICCL_CHUNK), whole = iccl_round_up(rest, ICCL_GROUP);
        if (iccl_floats_are_half(type))
            iccl_floats_widen(type, (const char *)data + done * size, rest, values);
        else
            memcpy(values, (const char *)data + done * size, rest * size);
        memset(values + rest * wide, 0xff, (whole - rest) * wide); /* NaNs */
        extend(values, whole, ends);
    }
    return ends[1] > ends[0] ? ends[1] - ends[0] : 0;
}
