/* Which calls a codec applies to. All of it depends only on what the ranks share. */
#ifndef ICCL_BACKENDS_COMPRESSION_H
#define ICCL_BACKENDS_COMPRESSION_H

#include "backends/call.h"
#include "common/settings/compress.h"
#include "devices/cpu/codecs/codec.h"

/* The signature tells what the user has called, also where `call` is only a stage of that. */
static inline bool iccl_compression_serves(const struct iccl_settings *settings, bool lossy,
                                           const struct iccl_call *call)
{
    if (call->internal || !lossy)
        return !call->internal;
    if (!iccl_codec_may_change(call->type))
        return false;
    const infinicclRedOp_t op = iccl_signature_op(&call->signature);
    if (settings->compress_calls == ICCL_COMPRESS_ALL)
        return op != infinicclProd; /* an error in a factor has no bound in the product */
    return iccl_kind_reduces(iccl_signature_kind(&call->signature)) &&
           (op == infinicclSum || op == infinicclAvg);
}

static inline bool iccl_compression_is_large(const struct iccl_settings *settings,
                                             const struct iccl_call *call, size_t bytes)
{
    if (settings->compress_when == ICCL_COMPRESS_AUTO)
        return bytes >= ICCL_COMPRESS_LEAST_BYTES;
    /* A small Send may arrive long before its Recv, and the codec may change in between. */
    return bytes > (iccl_kind_is_collective(call->kind) ? 0 : ICCL_EAGER_BYTES);
}

#endif
