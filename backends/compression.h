/* Which calls a codec applies to. All of it depends only on what the ranks share. */
#ifndef ICCL_BACKENDS_COMPRESSION_H
#define ICCL_BACKENDS_COMPRESSION_H

#include <inttypes.h>

#include "backends/call.h"
#include "backends/team.h"
#include "common/settings/compress.h"
#include "common/util/log.h"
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

/* Whether the team has two ranks between which to compress. */
static inline bool iccl_compression_has_links(const struct iccl_team *team)
{
    for (int rank = 1; rank < team->size; rank++)
        if (team->settings.compress_when == ICCL_COMPRESS_EVERYWHERE ||
            !iccl_team_same_node(team, 0, rank))
            return true;
    return false;
}

/* Whether the size of a code is known beforehand, but for values that must pass exactly. */
static inline bool iccl_compression_has_usual_size(enum iccl_codec_id codec)
{
    return codec == ICCL_CODEC_INT8 || codec == ICCL_CODEC_INT4;
}

static inline void iccl_compression_log(const struct iccl_team *team, uint64_t bytes,
                                        uint64_t wire_bytes, const char *setting)
{
    iccl_log(team->rank ? ICCL_LOG_DEBUG : ICCL_LOG_INFO,
             "rank %d compressed %" PRIu64 " bytes to %" PRIu64 " with %s", team->rank, bytes,
             wire_bytes, setting);
}

#endif
