#include "tools/report/saving.h"

#include "common/settings/compress.h"
#include "tools/report/figures.h"

/*
 * From the figures of docs/compression.md: the bytes that an element becomes, with its share of a
 * scale and a header, and the nanoseconds to encode one and to decode one and a half, as a value's
 * owner also decodes what it sends.
 */
#define CODED_BYTES (4 / 3.75)
#define ELEMENT_COST (4 / 7.05 + 1.5 * 4 / 9.42)
/* Of a call over TCP. No codec shortens it. */
#define LATENCY (50.0 * ICCL_MICROSECOND)

/* 0 for a call that a lossy codec leaves exact. */
static double element_bytes(const struct member *member)
{
    const struct iccl_signature *signature = &member->signature;
    infinicclDataType_t type = iccl_signature_type(signature);
    infinicclRedOp_t op = iccl_signature_op(signature);
    bool touched = iccl_kind_reduces(iccl_signature_kind(signature)) &&
                   (op == infinicclSum || op == infinicclAvg) && type < infinicclNumTypes &&
                   iccl_type_is_float(type) && signature->count >= ICCL_COMPRESS_LEAST_BYTES;
    return touched ? (double)iccl_type_size(type) : 0;
}

void saving_add(struct saving *saving, const struct run *run, const struct span *span,
                const struct diagnosis *diagnosis)
{
    if (diagnosis->after != CAUSE_LINK || diagnosis->rest <= 0)
        return;
    double bytes = 0, elements = 0, spared_bytes = 0;
    for (const struct member *member = span->members; member < span->members + span->member_count;
         member++) {
        if (!communicators_cross(run, member))
            continue;
        double size = element_bytes(member), count = (double)member->signature.count;
        bytes += count;
        if (size > CODED_BYTES) {
            elements += count / size;
            spared_bytes += count * (1 - CODED_BYTES / size);
        }
    }
    if (span->kind == SPAN_WAIT) {
        saving->awaited += elements > 0 ? diagnosis->rest : 0;
        return;
    }
    struct saving_sums *sums = span->kind == SPAN_REQUEST ? &saving->requests : &saving->calls;
    sums->link += diagnosis->rest;
    if (elements <= 0)
        return;
    /* A request's is to be an upper bound, and at best it reduces while the link works. */
    double reducing = span->kind == SPAN_REQUEST ? 0 : span->phases[ICCL_PHASE_REDUCE];
    double moving = fmax(0, diagnosis->rest - reducing - LATENCY);
    double steady_share = diagnosis->rest / (span->end - diagnosis->arrival);
    sums->spared += moving * spared_bytes / bytes;
    sums->cost += steady_share * (double)span->wire * elements / bytes * ELEMENT_COST;
}

void saving_store(const struct saving *saving, double flight_link, json_t *object)
{
    const struct saving_sums *requests = &saving->requests;
    /* A request that queues behind another shares its time on the link. */
    double spared = requests->link > 0 ? requests->spared * flight_link / requests->link : 0;
    /* At best the codec, too, works while the link does. */
    double in_flight = fmin(spared, flight_link - requests->cost);
    set_seconds(object, "int8_in_calls_s", saving->calls.spared - saving->calls.cost);
    set_seconds(object, "int8_in_flight_s", in_flight);
    set_seconds(object, "int8_in_waits_s", fmin(in_flight, saving->awaited));
}
