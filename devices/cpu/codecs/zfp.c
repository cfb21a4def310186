/* zfp: its fixed-accuracy mode. It is loaded only when asked for, as it may bring OpenMP along. */
#include <dlfcn.h>
#include <stdlib.h>
#include <zfp.h>

#include "common/util/error.h"
#include "devices/cpu/codecs/builtin.h"
#include "devices/cpu/codecs/outlier_filter.h"

/* clang-format off */
#define FUNCTIONS(X) \
    X(stream_open) X(stream_close) X(zfp_stream_open) X(zfp_stream_close) X(zfp_stream_rewind) \
    X(zfp_stream_set_accuracy) X(zfp_field_1d) X(zfp_field_free) X(zfp_compress) X(zfp_decompress)
/* clang-format on */

/* zfp checks no lengths. Four values take at most 140 bits as Float32, and 271 as Float64. */
#define CODE_BYTES (3 * INFINICCL_CODEC_BLOCK_BYTES)

struct zfp {
    struct iccl_outlier_filter filter;
#define DECLARE(name) __typeof__(name) *(name);
    FUNCTIONS(DECLARE)
    bitstream *bits;
    zfp_stream *stream;
    uint64_t code[CODE_BYTES / sizeof(uint64_t)];
};

/* Returns the length of the code, or 0. */
static size_t run(struct zfp *zfp, struct iccl_filtered block, bool encoding)
{
    zfp_field *field = zfp->zfp_field_1d(
        block.values, block.doubles ? zfp_type_double : zfp_type_float, block.count);
    if (!field)
        return 0;
    zfp->zfp_stream_set_accuracy(zfp->stream, block.bound);
    zfp->zfp_stream_rewind(zfp->stream);
    size_t bytes =
        encoding ? zfp->zfp_compress(zfp->stream, field) : zfp->zfp_decompress(zfp->stream, field);
    zfp->zfp_field_free(field);
    return bytes;
}

static bool encode(struct iccl_outlier_filter *filter, struct iccl_filtered block,
                   struct iccl_writer *out)
{
    struct zfp *zfp = (struct zfp *)filter;
    size_t bytes = run(zfp, block, true);
    return bytes && iccl_write(out, zfp->code, bytes);
}

static bool decode(struct iccl_outlier_filter *filter, struct iccl_reader in,
                   struct iccl_filtered block)
{
    struct zfp *zfp = (struct zfp *)filter;
    if (!in.left || in.left > sizeof zfp->code)
        return false;
    memcpy(zfp->code, in.at, in.left);
    return run(zfp, block, false) == in.left;
}

static void close_zfp(void *state)
{
    struct zfp *zfp = state;
    if (zfp->stream)
        zfp->zfp_stream_close(zfp->stream);
    if (zfp->bits)
        zfp->stream_close(zfp->bits);
    free(zfp);
}

static infinicclResult_t load(struct zfp *zfp)
{
    void *library = dlopen("libzfp.so.1", RTLD_NOW | RTLD_LOCAL);
#define FIND(name) &&(zfp->name = dlsym(library, #name))
    if (!(library FUNCTIONS(FIND)))
        return iccl_fail(infinicclNotSupported, "%s; install zfp 1.0 or later on this node",
                         dlerror());
    zfp->bits = zfp->stream_open(zfp->code, sizeof zfp->code);
    zfp->stream = zfp->bits ? zfp->zfp_stream_open(zfp->bits) : NULL;
    return zfp->stream ? infinicclSuccess : iccl_fail_memory();
}

// NOLINTNEXTLINE(readability-non-const-parameter): the interface has this type
static infinicclResult_t open_zfp(const char *argument, void **state, double *bound)
{
    (void)argument, (void)bound;
    struct zfp *zfp = *state = calloc(1, sizeof *zfp);
    if (!zfp)
        return iccl_fail_memory();
    zfp->filter.encode = encode;
    zfp->filter.decode = decode;
    infinicclResult_t result = load(zfp);
    if (result != infinicclSuccess)
        close_zfp(zfp);
    return result;
}

const infinicclCodec iccl_codec_zfp = {
    INFINICCL_CODEC_VERSION,   true, open_zfp, close_zfp, iccl_outlier_filter_encode,
    iccl_outlier_filter_decode};
