/*
 * A codec plugin for sparse data: it sends a bitmap, and the elements that are not all zeros.
 *
 *     cc -O2 -shared -fPIC $(pkg-config --cflags infiniccl) codec_plugin.c -o sparse.so
 *     srun --iccl-compress=plugin:$PWD/sparse.so:1e-4 ./app
 *
 * ARG is the error bound: a Float32 that is no larger than its share of that counts as zero.
 */
#include <infiniccl/codec.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static infinicclResult_t start(const char *argument, void **state, double *bound)
{
    char *end;
    *state = NULL;
    *bound = strtod(argument, &end);
    return !*end && *bound >= 0 ? infinicclSuccess : infinicclInvalidArgument;
}

static size_t encode(void *state, infinicclDataType_t type, const void *data, size_t count,
                     double bound, void *code, size_t room)
{
    unsigned char *bitmap = code;
    size_t used = (count + 7) / 8;
    (void)state;
    if (type != infinicclFloat32 || used > room)
        return 0;
    memset(bitmap, 0, used);
    for (size_t i = 0; i < count; i++) {
        float value;
        memcpy(&value, (const char *)data + i * sizeof value, sizeof value);
        if (fabsf(value) <= bound)
            continue;
        if (room - used < sizeof value)
            return 0;
        bitmap[i / 8] |= 1 << i % 8;
        memcpy(bitmap + used, &value, sizeof value);
        used += sizeof value;
    }
    return used;
}

static infinicclResult_t decode(void *state, infinicclDataType_t type, const void *code,
                                size_t bytes, void *data, size_t count)
{
    const unsigned char *bitmap = code;
    size_t used = (count + 7) / 8;
    (void)state;
    if (type != infinicclFloat32 || used > bytes)
        return infinicclRemoteError;
    memset(data, 0, count * sizeof(float));
    for (size_t i = 0; i < count; i++) {
        if (!(bitmap[i / 8] >> i % 8 & 1))
            continue;
        if (bytes - used < sizeof(float))
            return infinicclRemoteError;
        memcpy((char *)data + i * sizeof(float), bitmap + used, sizeof(float));
        used += sizeof(float);
    }
    return used == bytes ? infinicclSuccess : infinicclRemoteError;
}

const infinicclCodec infinicclCodecPlugin = {
    .version = INFINICCL_CODEC_VERSION,
    .lossy = 1,
    .open = start,
    .encode = encode,
    .decode = decode,
};
