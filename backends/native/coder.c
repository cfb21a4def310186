#include "backends/native/coder.h"

#include <inttypes.h>
#include <math.h>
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

/* `rel` reads all the data for it. NaN where the codec rests: the data then travels as it is. */
static double find_bound(struct iccl_coder *coder, infinicclDataType_t type, const void *data,
                         size_t count, double spread)
{
    const uint64_t start = iccl_now();
    if (!is_forced(coder) && start < coder->rests_until)
        return NAN;
    uint64_t since = iccl_meter_start();
    double bound = iccl_codec_bound(coder->codec, type, data, count, spread);
    iccl_meter_stop(ICCL_PHASE_CODEC, since);
    coder->setup = iccl_now() - start;
    return bound;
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
    coder->bound =
        input_count(plan, &count) ? find_bound(coder, call->type, call->send, count, 1) : -1;
}

static double message_bound(struct iccl_coder *coder, const struct iccl_step *step)
{
    const struct iccl_call *call = step->call;
    struct iccl_error_share part =
        call->part ? *call->part : (struct iccl_error_share){.share = 1, .spread = 1};
    return part.share * find_bound(coder, call->type, step->from,
                                   step->count / iccl_type_size(call->type), part.spread);
}

void iccl_coder_prepare(struct iccl_coder *coder, struct iccl_plan *plan)
{
    for (struct iccl_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        const struct iccl_call *call = step->call;
        if (step->action == ICCL_STEP_RECV && step->parcel)
            step->parcel->bytes = 0;
        /* While the codec rests, a send of this rank's own parcels need not stop between them. */
        if (step->parcel && step->count > ICCL_PARCEL_BYTES && isnan(coder->bound))
            step->parcel = NULL;
        if (!step->coded)
            continue;
        if (iccl_kind_is_collective(call->kind) && !(coder->bound < 0)) {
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
    const bool pays = iccl_compression_policy_pays(policy);
    const bool strong = pays && iccl_compression_policy_form(policy) == ICCL_FORM_STRONG;
    const double link = iccl_compression_policy_link_cost(policy);
    const unsigned choice = 1U << (pays + strong);
    if (!iccl_compression_policy_has_decided(policy) || coder->announced & choice)
        return;
    coder->announced |= choice;
    iccl_log(news(coder),
             "rank %d %s compressing: the link carries %.0f MB/s, and %s%s encodes %.0f MB/s to "
             "%.0f%% of the size",
             coder->team->rank, pays ? "gains from" : "stops", 1000 / link,
             strong ? "the strong form of " : "", coder->setting,
             1000 / policy->codec_cost / (strong ? policy->strong_cost : 1),
             100 * policy->wire_share * (strong ? policy->strong_share : 1));
}

static struct iccl_encoding encode_in(struct iccl_coder *coder, enum iccl_codec_form form,
                                      const struct iccl_step *step, const char *from, size_t bytes,
                                      char *frame)
{
    const uint64_t start = iccl_now(), since = iccl_meter_start();
    iccl_codec_set_form(coder->codec, form);
    size_t length = iccl_codec_encode(coder->codec, step->element, from,
                                      bytes / iccl_type_size(step->element), step->bound, frame);
    iccl_meter_stop(ICCL_PHASE_CODEC, since);
    return (struct iccl_encoding){form, bytes, length ? length : bytes, start, iccl_now()};
}

/* A codec that is forced on knows nothing of its link. For tests, the forms take turns. */
static enum iccl_codec_form next_form(struct iccl_coder *coder)
{
    if (coder->team->settings.compress_when == ICCL_COMPRESS_EVERYWHERE)
        return coder->pieces++ % 2 ? ICCL_FORM_STRONG : ICCL_FORM_FAST;
    return iccl_compression_policy_form(&coder->policy);
}

size_t iccl_coder_encode(struct iccl_coder *coder, const struct iccl_step *step, const char *from,
                         size_t bytes, char *frame)
{
    struct iccl_compression_policy *policy = &coder->policy;
    const uint64_t now = iccl_now();
    announce(coder);
    coder->rests_until = iccl_compression_policy_rests_until(policy);
    if (!bytes || isnan(step->bound) ||
        !(is_forced(coder) || iccl_compression_policy_wants_codec(policy, bytes, now)))
        return 0;
    const bool compares =
        iccl_codec_has_forms(coder->codec) && iccl_compression_policy_wants_comparison(policy, now);
    struct iccl_encoding made =
        encode_in(coder, compares ? ICCL_FORM_FAST : next_form(coder), step, from, bytes, frame);
    iccl_compression_policy_codec_timed(policy, &made, coder->setup);
    coder->setup = 0;
    if (compares) {
        const struct iccl_encoding fast = made;
        made = encode_in(coder, ICCL_FORM_STRONG, step, from, bytes, frame);
        iccl_compression_policy_compared(policy, &fast, &made);
    }
    coder->rests_until = iccl_compression_policy_rests_until(policy);
    coder->bytes += bytes;
    coder->wire_bytes += made.wire_bytes;
    return made.wire_bytes < bytes ? made.wire_bytes : 0;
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
    if (!parcel->bytes) {
        if (step->from != step->to)
            memcpy(step->to, step->from, step->count);
        return infinicclSuccess;
    }
    uint64_t since = iccl_meter_start();
    infinicclResult_t result = iccl_codec_adopt(
        coder->codec, step->element, step->from, step->count / iccl_type_size(step->element),
        step->bound, parcel->frame, parcel->bytes, step->to);
    iccl_meter_stop(ICCL_PHASE_CODEC, since);
    return result;
}

bool iccl_coder_probe(struct iccl_coder *coder, size_t bytes)
{
    uint64_t now = iccl_now();
    if (is_forced(coder) || !iccl_compression_policy_wants_probe(&coder->policy, bytes, now))
        return false;
    iccl_compression_policy_probe_sent(&coder->policy, bytes, now);
    return true;
}
