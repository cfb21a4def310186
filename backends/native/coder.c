#include "backends/native/coder.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "backends/compression.h"
#include "backends/lossy_notice.h"
#include "common/trace/meter.h"
#include "common/util/clock.h"
#include "common/util/log.h"
#include "common/util/types.h"

/* NOLINTNEXTLINE(misc-redundant-expression): they are equal today */
_Static_assert(ICCL_PARCEL_BYTES <= ICCL_CODEC_BLOCK_MAX, "a parcel is one frame");

static bool is_forced(const struct iccl_coder *coder)
{
    return coder->team->settings.compress_when != ICCL_COMPRESS_AUTO;
}

static enum iccl_log_level news(const struct iccl_coder *coder)
{
    return coder->team->rank ? ICCL_LOG_DEBUG : ICCL_LOG_INFO;
}

void iccl_coder_release(struct iccl_coder *coder)
{
    if (coder->bytes)
        iccl_log(news(coder), "rank %d compressed %" PRIu64 " bytes to %" PRIu64 " with %s",
                 coder->team->rank, coder->bytes, coder->wire_bytes, coder->setting);
    iccl_codec_close(coder->codec);
    *coder = (struct iccl_coder){.team = coder->team, .noticed = coder->noticed};
}

infinicclResult_t iccl_coder_update(struct iccl_coder *coder)
{
    const char *setting = coder->team->settings.compress;
    iccl_coder_release(coder);
    memcpy(coder->setting, setting, sizeof coder->setting);
    return strcmp(setting, "none") == 0 ? infinicclSuccess
                                        : iccl_codec_open(setting, &coder->codec);
}

static bool serves(const struct iccl_coder *coder, const struct iccl_call *call)
{
    return coder->codec &&
           iccl_compression_serves(&coder->team->settings, iccl_codec_is_lossy(coder->codec), call);
}

static bool is_large(const struct iccl_coder *coder, const struct iccl_call *call, size_t bytes)
{
    return iccl_compression_is_large(&coder->team->settings, call, bytes);
}

/* How many elements of the send buffer are this rank's input, if they lie in one piece. */
static bool input_count(const struct iccl_plan *plan, size_t *count)
{
    const struct iccl_call *call = plan->call;
    int rank = plan->layout->rank;
    switch (call->kind) {
    case ICCL_REDUCE_SCATTER:
        *count = 0;
        for (int i = 0; i < plan->layout->size; i++)
            *count += iccl_call_block(call, &call->send_blocks, i).count;
        return true;
    case ICCL_ALL_GATHER:
        *count = iccl_call_block(call, &call->recv_blocks, rank).count;
        return true;
    case ICCL_BROADCAST:
        *count = rank == call->root ? call->count : 0;
        return true;
    default:
        *count = call->count;
        return iccl_kind_reduces(call->kind);
    }
}

static bool owes_notice(const struct iccl_coder *coder)
{
    return !coder->noticed && iccl_codec_is_lossy(coder->codec);
}

void iccl_coder_begin(struct iccl_coder *coder, struct iccl_plan *plan, struct iccl_parcel *parcels)
{
    const struct iccl_call *call = plan->call;
    bool sizes_unknown = call->kind == ICCL_ALL_TO_ALL && iccl_call_varies(call);
    plan->parcels = NULL;
    if (!serves(coder, call) ||
        !(sizes_unknown || is_large(coder, call, call->count * iccl_type_size(call->type))))
        return;
    plan->parcels = parcels;
    size_t longest = call->part ? call->part->longest : call->count; /* 0 if ranks share none */
    if (owes_notice(coder) && is_large(coder, call, longest * iccl_type_size(call->type))) {
        iccl_lossy_notice_together(coder->team, call);
        coder->noticed = true;
    }
    size_t count;
    uint64_t since = iccl_meter_start();
    coder->bound = input_count(plan, &count)
                       ? iccl_codec_bound(coder->codec, call->type, call->send, count, 1)
                       : -1;
    iccl_meter_stop(ICCL_PHASE_CODEC, since);
}

static double message_bound(const struct iccl_coder *coder, const struct iccl_step *step)
{
    const struct iccl_call *call = step->call;
    struct iccl_error_share part =
        call->part ? *call->part : (struct iccl_error_share){.share = 1, .spread = 1};
    uint64_t since = iccl_meter_start();
    double bound = iccl_codec_bound(coder->codec, call->type, step->from,
                                    step->count / iccl_type_size(call->type), part.spread);
    iccl_meter_stop(ICCL_PHASE_CODEC, since);
    return part.share * bound;
}

void iccl_coder_prepare(const struct iccl_coder *coder, struct iccl_plan *plan)
{
    for (struct iccl_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        const struct iccl_call *call = step->call;
        if (step->action == ICCL_STEP_RECV && step->parcel)
            step->parcel->bytes = 0;
        if (!step->coded)
            continue;
        if (iccl_kind_is_collective(call->kind) && coder->bound >= 0) {
            step->bound *= coder->bound;
            continue;
        }
        step->coded = (step->action == ICCL_STEP_SEAL ||
                       plan->layout->node_of[step->ports->peer] != plan->layout->node) &&
                      serves(coder, call) && is_large(coder, call, step->count);
        if (!step->coded)
            continue;
        step->bound *= message_bound(coder, step);
        if (owes_notice(coder))
            iccl_lossy_notice_alone(coder->team, call);
    }
}

static void announce(struct iccl_coder *coder)
{
    const struct iccl_compression_policy *policy = &coder->policy;
    bool pays = iccl_compression_policy_pays(policy);
    double link = iccl_compression_policy_link_cost(policy);
    if (!link || !policy->codec_cost || coder->announced[pays])
        return;
    coder->announced[pays] = true;
    iccl_log(news(coder),
             "rank %d %s compressing: the link carries %.0f MB/s, and %s encodes %.0f MB/s to "
             "%.0f%% of the size",
             coder->team->rank, pays ? "gains from" : "stops", 1000 / link, coder->setting,
             1000 / policy->codec_cost, 100 * policy->wire_share);
}

size_t iccl_coder_encode(struct iccl_coder *coder, const struct iccl_step *step, const char *from,
                         size_t bytes, char *frame)
{
    uint64_t start = iccl_now();
    announce(coder);
    if (!bytes ||
        !(is_forced(coder) || iccl_compression_policy_wants_codec(&coder->policy, bytes, start)))
        return 0;
    uint64_t since = iccl_meter_start();
    size_t length = iccl_codec_encode(coder->codec, step->element, from,
                                      bytes / iccl_type_size(step->element), step->bound, frame);
    iccl_meter_stop(ICCL_PHASE_CODEC, since);
    iccl_compression_policy_codec_timed(&coder->policy, bytes, length ? length : bytes, start,
                                        iccl_now());
    coder->bytes += bytes;
    coder->wire_bytes += length ? length : bytes;
    return length;
}

infinicclResult_t iccl_coder_decode(const struct iccl_coder *coder, infinicclDataType_t type,
                                    const char *frame, size_t frame_bytes, char *to, size_t bytes)
{
    if (!coder->codec)
        return iccl_fail(infinicclInvalidUsage,
                         "a message was compressed before the option `compress` was turned off; "
                         "receive every message before you change it");
    uint64_t since = iccl_meter_start();
    infinicclResult_t result =
        iccl_codec_decode(coder->codec, type, frame, frame_bytes, to, bytes / iccl_type_size(type));
    iccl_meter_stop(ICCL_PHASE_CODEC, since);
    return result;
}

infinicclResult_t iccl_coder_seal(struct iccl_coder *coder, const struct iccl_step *step)
{
    struct iccl_parcel *parcel = step->parcel;
    parcel->bytes =
        step->coded ? iccl_coder_encode(coder, step, step->from, step->count, parcel->frame) : 0;
    if (parcel->bytes && iccl_codec_is_lossy(coder->codec))
        return iccl_coder_decode(coder, step->element, parcel->frame, parcel->bytes, step->to,
                                 step->count);
    if (step->from != step->to)
        memcpy(step->to, step->from, step->count);
    return infinicclSuccess;
}

bool iccl_coder_probe(struct iccl_coder *coder, size_t bytes)
{
    uint64_t now = iccl_now();
    if (is_forced(coder) || !iccl_compression_policy_wants_probe(&coder->policy, bytes, now))
        return false;
    iccl_compression_policy_probe_sent(&coder->policy, bytes, now);
    return true;
}
