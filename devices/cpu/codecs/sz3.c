/* sz3: SZ3's C interface, libSZ3c. No distribution has it, so the build needs none of its files. */
#include <dlfcn.h>
#include <stdlib.h>

#include "common/util/error.h"
#include "devices/cpu/codecs/builtin.h"
#include "devices/cpu/codecs/outlier_filter.h"

/* As in sz3c.h, where the types Float32 and Float64 are 0 and 1, and unused dimensions 0. */
enum { ABSOLUTE = 0 };
typedef unsigned char *compress_function(int type, void *data, size_t *bytes, int mode,
                                         double absolute, double relative, double pointwise, size_t,
                                         size_t, size_t, size_t, size_t count);
typedef void *decompress_function(int type, unsigned char *code, size_t bytes, size_t, size_t,
                                  size_t, size_t, size_t count);

/* A code starts with a magic number and the version of its format. */
#define SIGNATURE_BYTES 8
/* For fewer values, SZ3's own header outweighs any gain. */
#define LEAST_COUNT 256

struct sz3 {
    struct iccl_outlier_filter filter;
    compress_function *compress;
    decompress_function *decompress;
    unsigned char signature[SIGNATURE_BYTES];
};

static unsigned char *compress(struct sz3 *sz3, struct iccl_filtered block, size_t *bytes)
{
    return sz3->compress(block.doubles, block.values, bytes, ABSOLUTE, block.bound, 0, 0, 0, 0, 0,
                         0, block.count);
}

static bool encode(struct iccl_outlier_filter *filter, struct iccl_filtered block,
                   struct iccl_writer *out)
{
    size_t bytes;
    unsigned char *code =
        block.count < LEAST_COUNT ? NULL : compress((struct sz3 *)filter, block, &bytes);
    bool fits = code && iccl_write(out, code, bytes);
    free(code);
    return fits;
}

/* SZ3 throws an exception at another release's code, which would end the program. */
static bool decode(struct iccl_outlier_filter *filter, struct iccl_reader in,
                   struct iccl_filtered block)
{
    struct sz3 *sz3 = (struct sz3 *)filter;
    if (in.left < SIGNATURE_BYTES || memcmp(in.at, sz3->signature, SIGNATURE_BYTES) != 0)
        return false;
    void *values =
        sz3->decompress(block.doubles, (unsigned char *)in.at, in.left, 0, 0, 0, 0, block.count);
    if (!values)
        return false;
    memcpy(block.values, values, block.count * (block.doubles ? sizeof(double) : sizeof(float)));
    free(values);
    return true;
}

static infinicclResult_t load(struct sz3 *sz3)
{
    void *library = dlopen("libSZ3c.so", RTLD_NOW | RTLD_LOCAL);
    if (!library || !(sz3->compress = dlsym(library, "SZ_compress_args")) ||
        !(sz3->decompress = dlsym(library, "SZ_decompress")))
        return iccl_fail(infinicclNotSupported,
                         "%s; install SZ3 3.3 or later with shared libraries, and add their folder "
                         "to LD_LIBRARY_PATH",
                         dlerror());
    size_t bytes;
    unsigned char *code =
        compress(sz3, (struct iccl_filtered){sz3->filter.singles, LEAST_COUNT, false, 1}, &bytes);
    if (!code)
        return iccl_fail_memory();
    memcpy(sz3->signature, code, SIGNATURE_BYTES);
    free(code);
    return infinicclSuccess;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the interface has this type
static infinicclResult_t open_sz3(const char *argument, void **state, double *bound)
{
    (void)argument, (void)bound;
    struct sz3 *sz3 = *state = calloc(1, sizeof *sz3);
    if (!sz3)
        return iccl_fail_memory();
    sz3->filter.encode = encode;
    sz3->filter.decode = decode;
    infinicclResult_t result = load(sz3);
    if (result != infinicclSuccess)
        free(sz3);
    return result;
}

const infinicclCodec iccl_codec_sz3 = {
    INFINICCL_CODEC_VERSION,   true, open_sz3, free, iccl_outlier_filter_encode,
    iccl_outlier_filter_decode};
