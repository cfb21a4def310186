/*
 * int8 and int4. A Hadamard transform spreads an outlier over its block of 32, which then gets one
 * step and 8 or 4 bits a value. Blocks are the columns of a tile, so that all lanes work alike.
 *
 * Each tile is a byte that says whether it is quantised, and then its code or its elements.
 */
#include "common/util/macros.h"
#include "devices/cpu/codecs/builtin.h"
#include "devices/cpu/codecs/bytes.h"
#include "devices/cpu/codecs/floats.h"
#include "devices/cpu/codecs/loops.h"

struct tiler {
    const struct iccl_codec_loops *loops;
    infinicclDataType_t type;
    int bits;
};

static void to_singles(infinicclDataType_t type, const char *from, size_t count, float *to)
{
    memset(to + count, 0, (ICCL_TILE - count) * sizeof *to);
    if (type == infinicclFloat32)
        memcpy(to, from, count * sizeof *to);
    else if (type != infinicclFloat64)
        iccl_floats_widen(type, from, count, to);
    for (size_t i = 0; type == infinicclFloat64 && i < count; i++) {
        double value;
        memcpy(&value, from + i * sizeof value, sizeof value);
        to[i] = iccl_tile_single(value);
    }
}

static void from_singles(infinicclDataType_t type, const float *from, size_t count, char *to)
{
    if (type == infinicclFloat32)
        memcpy(to, from, count * sizeof *from);
    else if (type != infinicclFloat64)
        iccl_floats_narrow(type, from, count, to);
    for (size_t i = 0; type == infinicclFloat64 && i < count; i++)
        memcpy(to + i * sizeof(double), &(double){from[i]}, sizeof(double));
}

static bool encode_tile(struct tiler tiler, const char *from, size_t count, struct iccl_writer *out)
{
    _Alignas(64) float singles[ICCL_TILE];
    uint8_t code[ICCL_TILE_BYTES(8)];
    size_t bytes = count * iccl_type_size(tiler.type), code_bytes = ICCL_TILE_BYTES(tiler.bits);
    bool direct = tiler.type == infinicclFloat32 && count == ICCL_TILE;
    if (!direct)
        to_singles(tiler.type, from, count, singles);
    float huge = iccl_tile_huge(tiler.type);
    uint8_t quantised =
        code_bytes < bytes &&
        tiler.loops->encode_tile(direct ? from : (char *)singles, huge, tiler.bits, code);
    return iccl_write(out, &quantised, 1) &&
           (quantised ? iccl_write(out, code, code_bytes) : iccl_write(out, from, bytes));
}

static bool decode_tile(struct tiler tiler, struct iccl_reader *in, char *to, size_t count)
{
    _Alignas(64) float singles[ICCL_TILE];
    uint8_t quantised;
    if (!iccl_read(in, &quantised, 1))
        return false;
    if (!quantised)
        return iccl_read(in, to, count * iccl_type_size(tiler.type));
    const uint8_t *code = iccl_take(in, ICCL_TILE_BYTES(tiler.bits));
    if (!code)
        return false;
    bool direct = tiler.type == infinicclFloat32 && count == ICCL_TILE;
    tiler.loops->decode_tile(code, tiler.bits, direct ? to : (char *)singles);
    if (!direct)
        from_singles(tiler.type, singles, count, to);
    return true;
}

static size_t encode(struct tiler tiler, const char *data, size_t count, struct iccl_writer out)
{
    size_t room = out.room, size = iccl_type_size(tiler.type);
    for (size_t done = 0; done < count; done += ICCL_TILE)
        if (!encode_tile(tiler, data + done * size, iccl_min(count - done, ICCL_TILE), &out))
            return 0;
    return room - out.room;
}

static infinicclResult_t decode(struct tiler tiler, struct iccl_reader in, char *data, size_t count)
{
    size_t size = iccl_type_size(tiler.type);
    for (size_t done = 0; done < count; done += ICCL_TILE)
        if (!decode_tile(tiler, &in, data + done * size, iccl_min(count - done, ICCL_TILE)))
            return infinicclRemoteError;
    return in.left ? infinicclRemoteError : infinicclSuccess;
}

#define CODEC(bits)                                                                               \
    static size_t encode_##bits(void *state, infinicclDataType_t type, const void *data,          \
                                size_t count, double bound, void *code, size_t room)              \
    {                                                                                             \
        (void)bound;                                                                              \
        return encode((struct tiler){state, type, bits}, data, count,                             \
                      (struct iccl_writer){code, room});                                          \
    }                                                                                             \
    static infinicclResult_t decode_##bits(void *state, infinicclDataType_t type,                 \
                                           const void *code, size_t bytes, void *data,            \
                                           size_t count)                                          \
    {                                                                                             \
        return decode((struct tiler){state, type, bits}, (struct iccl_reader){code, bytes}, data, \
                      count);                                                                     \
    }                                                                                             \
    const infinicclCodec iccl_codec_int##bits = {                                                 \
        INFINICCL_CODEC_VERSION, true, iccl_codec_loops_open, NULL, encode_##bits, decode_##bits}

CODEC(8);
CODEC(4);
