/* The values of the setting `compress`. */
#ifndef ICCL_SETTINGS_COMPRESS_H
#define ICCL_SETTINGS_COMPRESS_H

#include <stdbool.h>
#include <stddef.h>

enum iccl_codec_id {
    ICCL_CODEC_NONE,
    ICCL_CODEC_LOSSLESS,
    ICCL_CODEC_ABS,
    ICCL_CODEC_REL,
    ICCL_CODEC_INT8,
    ICCL_CODEC_INT4,
    ICCL_CODEC_ZFP,
    ICCL_CODEC_SZ3,
    ICCL_CODEC_PLUGIN,
    ICCL_CODEC_EXPONENT,
    ICCL_CODECS
};

/* Below this, a call's time goes to latency, which no codec shortens. */
#define ICCL_COMPRESS_LEAST_BYTES ((size_t)64 << 10)

extern const char *const iccl_codec_names[ICCL_CODECS];

struct iccl_compress {
    enum iccl_codec_id id;
    double bound;       /* E; 0 for a codec that takes none */
    const char *plugin; /* FILE[:ARG], inside the text that was parsed */
};

/* Of a plugin, only that itself can tell. */
static inline bool iccl_codec_may_be_lossy(enum iccl_codec_id id)
{
    return id != ICCL_CODEC_NONE && id != ICCL_CODEC_LOSSLESS && id != ICCL_CODEC_EXPONENT;
}

/* Looks only at the name. ICCL_CODECS if no codec has it. */
enum iccl_codec_id iccl_compress_id(const char *text);
bool iccl_compress_parse(const char *text, struct iccl_compress *compress);
/* In the one spelling that equal values share. */
void iccl_compress_format(const struct iccl_compress *compress, char *text, size_t capacity);

#endif
