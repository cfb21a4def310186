#include "devices/cpu/codecs/codec.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config.h"
#include "devices/cpu/codecs/builtin.h"
#include "devices/cpu/codecs/frame.h"
#include "devices/cpu/codecs/range.h"
#include "devices/cpu/codecs/rice.h"

_Static_assert(ICCL_CODEC_BLOCK_MAX == INFINICCL_CODEC_BLOCK_BYTES, "as plugins are promised");

struct iccl_codec {
    enum iccl_codec_id id;
    double bound;
    const infinicclCodec *ops;
    void *state;
    enum iccl_codec_form form;
};

static const infinicclCodec *const builtin[ICCL_CODECS] = {
    [ICCL_CODEC_ABS] = &iccl_codec_grid_strong,   [ICCL_CODEC_REL] = &iccl_codec_grid_strong,
    [ICCL_CODEC_INT8] = &iccl_codec_int8,         [ICCL_CODEC_INT4] = &iccl_codec_int4,
    [ICCL_CODEC_SZ3] = &iccl_codec_sz3,           [ICCL_CODEC_EXPONENT] = &iccl_codec_exponent,
#ifdef HAVE_ZSTD
    [ICCL_CODEC_LOSSLESS] = &iccl_codec_lossless,
#endif
#ifdef HAVE_ZFP
    [ICCL_CODEC_ZFP] = &iccl_codec_zfp,
#endif
};

static infinicclResult_t open_builtin(struct iccl_codec *codec)
{
    codec->ops = builtin[codec->id];
    if (!codec->ops)
        return iccl_fail(infinicclNotSupported, "it is not in this build; configure with --with-%s",
                         codec->id == ICCL_CODEC_ZFP ? "zfp" : "zstd");
    return codec->ops->open ? codec->ops->open("", &codec->state, &codec->bound) : infinicclSuccess;
}

/* It stays loaded, since it may have left threads or exit handlers behind. */
static infinicclResult_t open_plugin(struct iccl_codec *codec, const char *text)
{
    char file[ICCL_SETTING_VALUE_MAX + 2];
    size_t length = strcspn(text, ":");
    const char *argument = text + length + (text[length] == ':');
    /* Without a slash, dlopen would search for the name. */
    snprintf(file, sizeof file, "%s%.*s", memchr(text, '/', length) ? "" : "./", (int)length, text);
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    const infinicclCodec *ops = codec->ops =
        library ? dlsym(library, "infinicclCodecPlugin") : NULL;
    if (!ops)
        return iccl_fail(infinicclInvalidArgument,
                         "%.400s; name a shared object that follows infiniccl/codec.h", dlerror());
    if (ops->version != INFINICCL_CODEC_VERSION || !ops->encode || !ops->decode)
        return iccl_fail(infinicclInvalidArgument,
                         "it does not follow version %d of infiniccl/codec.h; rebuild it",
                         INFINICCL_CODEC_VERSION);
    if (ops->open && ops->open(argument, &codec->state, &codec->bound) != infinicclSuccess)
        return iccl_fail(infinicclInvalidArgument, "it does not start with the argument '%.100s'",
                         argument);
    return infinicclSuccess;
}

infinicclResult_t iccl_codec_open(const char *setting, struct iccl_codec **out)
{
    struct iccl_compress compress;
    if (!iccl_compress_parse(setting, &compress) || compress.id == ICCL_CODEC_NONE)
        return iccl_fail(infinicclInvalidArgument, "'%.100s' is not a codec", setting);
    struct iccl_codec *codec = malloc(sizeof *codec);
    if (!codec)
        return iccl_fail_memory();
    *codec = (struct iccl_codec){.id = compress.id, .bound = compress.bound};
    infinicclResult_t result =
        compress.plugin ? open_plugin(codec, compress.plugin) : open_builtin(codec);
    if (result != infinicclSuccess) {
        free(codec);
        return iccl_fail(result, "cannot use compress=%.200s: %s", setting, iccl_error_message());
    }
    *out = codec;
    return infinicclSuccess;
}

void iccl_codec_close(struct iccl_codec *codec)
{
    if (codec && codec->ops->close)
        codec->ops->close(codec->state);
    free(codec);
}

infinicclResult_t iccl_codec_check(const struct iccl_settings *settings)
{
    if (!iccl_settings_compress(settings))
        return infinicclSuccess;
    struct iccl_codec *codec;
    ICCL_TRY(iccl_codec_open(settings->compress, &codec));
    bool lossy = iccl_codec_is_lossy(codec);
    iccl_codec_close(codec);
    return lossy ? iccl_settings_check_lossy(settings) : infinicclSuccess;
}

bool iccl_codec_is_lossy(const struct iccl_codec *codec)
{
    return codec->ops->lossy;
}

bool iccl_codec_has_forms(const struct iccl_codec *codec)
{
    return codec->ops == &iccl_codec_grid_strong;
}

void iccl_codec_set_form(struct iccl_codec *codec, enum iccl_codec_form form)
{
    codec->form = form;
}

double iccl_codec_bound(const struct iccl_codec *codec, infinicclDataType_t type, const void *data,
                        size_t count, double spread)
{
    if (codec->id != ICCL_CODEC_REL)
        return codec->bound;
    return codec->bound * iccl_floats_range(type, data, count) / (spread + codec->bound);
}

static bool takes(const struct iccl_codec *codec, infinicclDataType_t type, size_t count)
{
    return count && count <= ICCL_CODEC_BLOCK_MAX / iccl_type_size(type) &&
           (!codec->ops->lossy || iccl_codec_may_change(type));
}

/* A plugin may have tables that end at infinicclNumTypes. */
static infinicclDataType_t shown(infinicclDataType_t type)
{
    return iccl_type_is_float8(type) ? infinicclUInt8 : type;
}

size_t iccl_codec_encode(struct iccl_codec *codec, infinicclDataType_t type, const void *data,
                         size_t count, double bound, void *frame)
{
    size_t raw = count * iccl_type_size(type), room = raw - ICCL_FRAME_HEAD - 1;
    if (!takes(codec, type, count) || raw <= ICCL_FRAME_HEAD + 1)
        return 0;
    char *code = (char *)frame + ICCL_FRAME_HEAD;
    size_t bytes =
        iccl_codec_has_forms(codec) && codec->form == ICCL_FORM_FAST
            ? iccl_codec_grid.encode((void *)iccl_rice_loops(codec->state), type, data, count,
                                     bound, code, room)
            : codec->ops->encode(codec->state, shown(type), data, count, bound, code, room);
    if (!bytes || bytes > room)
        return 0;
    uint64_t checksum = iccl_frame_checksum(codec->id, type, count, code, bytes);
    memcpy(frame, &checksum, sizeof checksum);
    return ICCL_FRAME_HEAD + bytes;
}

infinicclResult_t iccl_codec_decode(struct iccl_codec *codec, infinicclDataType_t type,
                                    const void *frame, size_t bytes, void *data, size_t count)
{
    if (takes(codec, type, count) && bytes > ICCL_FRAME_HEAD) {
        const char *code = (const char *)frame + ICCL_FRAME_HEAD;
        bytes -= ICCL_FRAME_HEAD;
        uint64_t checksum = iccl_frame_checksum(codec->id, type, count, code, bytes);
        if (memcmp(frame, &checksum, sizeof checksum) == 0 &&
            codec->ops->decode(codec->state, shown(type), code, bytes, data, count) ==
                infinicclSuccess)
            return infinicclSuccess;
    }
    return iccl_fail(infinicclRemoteError,
                     "a compressed block of %zu x %s is damaged, or was not made by this node's "
                     "codec %s; check that all nodes have the same release of it, and that "
                     "`compress` was not changed between a Send and its Recv",
                     count, iccl_type_name(type), iccl_codec_names[codec->id]);
}

infinicclResult_t iccl_codec_adopt(struct iccl_codec *codec, infinicclDataType_t type,
                                   const void *data, size_t count, double bound, const void *frame,
                                   size_t bytes, void *to)
{
    if (iccl_codec_has_forms(codec))
        iccl_codec_grid_round(codec->state, type, data, count, bound, to);
    else if (codec->ops->lossy)
        return iccl_codec_decode(codec, type, frame, bytes, to, count);
    else if (to != data)
        memcpy(to, data, count * iccl_type_size(type));
    return infinicclSuccess;
}
